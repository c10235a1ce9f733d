package hotkeys

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/plain"
)

func TestAnyTextSurvivesYAML(t *testing.T) {
	pieces := []string{"a", " ", "\n", "\n", "\t", "\r", "#", ": ", "- ", "'", `"`, "*", "\x1b", "\u0085", "\u2028", "茶", "null", "1", "---", "\\", "~", "<<"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var text Text
		for range 1 + random.IntN(6) {
			text += Text(pieces[random.IntN(len(pieces))])
		}
		file := File{Lists: []Spec{{Name: text, KeyPattern: text, Query: text, TTL: "1s", Format: FormatText(text)}}}
		var written bytes.Buffer
		require.NoError(t, file.WriteYAML(&written))
		read, err := ReadFile(strings.NewReader(plain.Text(written.String())))
		require.NoError(t, err, written.String())
		require.Equal(t, file, read, written.String())
	}
}

const oneList = "lists:\n- name: a\n  key_pattern: a:*\n  query: q\n  ttl: 1s\n"

func TestAnUnquotedTemplateIsReadAsJSON(t *testing.T) {
	for _, template := range []string{`{"z":"$data","a":[1.50,null,"1",{}],"e":"$expiry millis"}`, `"$data camel"`} {
		file, err := ReadFile(strings.NewReader(oneList + "  format: " + template))
		require.NoError(t, err)
		assert.EqualValues(t, template, file.Lists[0].Format)
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	for content, cause := range map[string]string{
		"":                                     "no entries",
		"lists:\n\t- name: a":                  "Look for a tab",
		"lists:\n":                             "no entries",
		"- name: a":                            `holds "lists:"`,
		oneList + "  tll: 1s":                  "line 6: field tll",
		oneList + "  ttl: 2s":                  "already defined",
		oneList + "  max_keys_per_second: 0.5": "line 6: \"0.5\" is not a whole number",
		oneList + "---\n" + oneList:            "occurs twice",
		"lists: [{name: a}]":                   "needs key_pattern",
		strings.Repeat(" ", MaxFileBytes+1):    "larger than the limit",
	} {
		_, err := ReadFile(strings.NewReader(content))
		assert.ErrorContains(t, err, cause)
	}
}

func TestSpellDuration(t *testing.T) {
	for text, d := range map[string]time.Duration{
		"10m": 10 * time.Minute, "1h": time.Hour, "1h30m": 90 * time.Minute, "1h0m10s": 3610 * time.Second, "1.5s": 1500 * time.Millisecond,
		"10s": 10 * time.Second, "7d": 168 * time.Hour, "25h": 25 * time.Hour,
	} {
		assert.Equal(t, text, SpellDuration(d))
	}
}

func TestOverlaps(t *testing.T) {
	for pair, want := range map[[2]Pattern]bool{
		{"shop:*", "shop:*:stock"}: true, {"shop:*", "shop:top"}: true, {"a*", "*z"}: true,
		{"shop:*", "shops:*"}: false, {"s:*:a", "s:*:b"}: false, {"shop:*", "shop:"}: false, {"a", "b"}: false,
	} {
		assert.Equal(t, want, pair[0].Overlaps(pair[1]), pair)
		assert.Equal(t, want, pair[1].Overlaps(pair[0]), pair)
	}
}
