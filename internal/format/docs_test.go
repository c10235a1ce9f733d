package format

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readManual(t *testing.T) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/formats.md")
	require.NoError(t, err)
	return strings.ReplaceAll(string(manual), "\r\n", "\n")
}

// documented returns the format in a table's cell: code, or a link to a heading above it.
func documented(manual, cell string) string {
	heading, _, linked := strings.Cut(strings.TrimPrefix(cell, "["), "](#")
	if !linked {
		return strings.Trim(cell, "`")
	}
	_, section, _ := strings.Cut(manual, "### "+heading+"\n")
	return strings.TrimPrefix(strings.Split(section, "```")[1], "json")
}

func outcome(f *Format, stored string) string {
	value, err := f.Read([]byte(stored))
	result := "expiry"
	switch {
	case err != nil || f.Incompatible([]byte(stored), []byte(`{"id":7}`), Shape{}) != nil:
		return "foreign"
	case !f.HasExpiry():
		result = "data"
	case value.Expiry == 0:
		result = "due once"
	}
	if value.Data == nil {
		result += ", no row"
	}
	return result
}

func TestManualTellsHowEverySampleIsRead(t *testing.T) {
	manual, samples := readManual(t), loadSamples(t)
	_, table, _ := strings.Cut(manual, "\n## Samples\n")
	var listed, unreadable []string
	var formats []*Format
	for _, row := range regexp.MustCompile(`(?m)^\| ([a-z]\S+) \| (.+) \| (.+) \| (.+) \|$`).FindAllStringSubmatch(table, -1) {
		name, stored := row[1], samples[row[1]].Value
		listed = append(listed, name)
		assert.Equal(t, row[4], outcome(mustParse(t, "raw", ""), stored), "%s in a raw list", name)
		if row[2] == "none" {
			assert.Equal(t, "foreign", row[3], name)
			unreadable = append(unreadable, name)
			continue
		}
		f := mustParse(t, documented(manual, row[2]), shanghai)
		assert.Equal(t, row[3], outcome(f, stored), name)
		if f.HasExpiry() {
			formats = append(formats, f)
		}
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(samples)), listed)

	for _, f := range append(formats, envelope) {
		for name, s := range samples {
			value, err := f.Read([]byte(s.Value))
			if err != nil {
				continue
			}
			assert.NotContains(t, unreadable, name, "read by %s", f.root.Text)
			assert.Equal(t, max(0, s.Expires.UnixMilli()), value.Expiry, "%s read by %s", name, f.root.Text)
			if expiry, ok := f.ProbeExpiry(getRange(f, []byte(s.Value))); ok {
				assert.Equal(t, value.Expiry, expiry, name)
				assert.NotNil(t, value.Data, "%s probed by %s", name, f.root.Text)
			}
		}
	}
}

func TestManualHasTheTemplatesAndTimeLayouts(t *testing.T) {
	manual := readManual(t)
	for _, named := range Names() {
		assert.Contains(t, manual, "| `"+named.Name+"` | `"+named.Template+"` |")
	}
	for _, block := range regexp.MustCompile("(?s)```json(.*?)```").FindAllStringSubmatch(manual, -1) {
		mustParse(t, block[1], shanghai)
	}
	for _, s := range layouts {
		if s.Step > 1 {
			assert.Contains(t, manual, "| `"+s.Name+"` |")
			continue
		}
		zoned := mustParse(t, withExpiry(s.Name), shanghai).expiryLayout()
		assert.Contains(t, manual, "| `"+s.Name+"` | `"+string(zoned.Append(nil, zoned.Wall(testExpiry)))+"`")
	}
}
