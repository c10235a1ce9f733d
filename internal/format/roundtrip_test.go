package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

func randomText(r *rand.Rand) string {
	pieces := []string{"a", "tea ", "青石", `"`, `\`, "\n", "\x01", "<", "😀", `,"e":1}`, ":", strings.Repeat("x", 70)}
	var text strings.Builder
	for range r.IntN(6) {
		text.WriteString(pieces[r.IntN(len(pieces))])
	}
	return text.String()
}

func randomJSON(r *rand.Rand, depth int) string {
	var members []string
	switch kind := r.IntN(6); {
	case kind == 0:
		return []string{"null", "true", "false", "-0.5e+3", "38.50", "123456789012345678901234567890"}[r.IntN(6)]
	case kind == 1 || depth == 0:
		text, _ := json.Marshal(randomText(r))
		return string(text)
	case kind == 2:
		for range r.IntN(4) {
			members = append(members, randomJSON(r, depth-1))
		}
		return "[" + strings.Join(members, ", ") + "]"
	}
	for _, key := range []string{"e", "d", "data", "expireTime"}[r.IntN(5):] {
		members = append(members, rawjson.Quote(key)+":"+randomJSON(r, depth-1))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// scrambled rewrites the wrapper as another writer might: in another order and
// spacing, and with escapes in its keys.
func scrambled(r *rand.Rand, p *field, stored []byte) string {
	if p.role != roleContainer {
		return string(stored)
	}
	var members []string
	for i, member := range rawjson.Parse(stored).Members {
		key := ""
		for p.IsObject() && key == "" {
			if p.fields[i].Key == member.Key {
				key = fmt.Sprintf(`"\u%04x%s" : `, member.Key[0], member.Key[1:])
			} else {
				i++ // the field before it was left out
			}
		}
		members = append(members, key+scrambled(r, p.fields[i], member.Text))
	}
	if p.IsObject() {
		r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	return " " + string(stored[:1]) + "\r\n" + strings.Join(members, " ,\t") + string(stored[len(stored)-1:]) + "\n"
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	for seed, template := range testTemplates() {
		t.Run(template, func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 4))
			f := mustParse(t, template, []string{shanghai, "UTC", "Asia/Kathmandu"}[seed%3])
			for range 150 {
				now := testNow + r.Int64N(1e11)
				expiry := now + 1 + r.Int64N(1<<r.IntN(34))
				data := []byte(randomJSON(r, 3))
				if string(data) == "null" {
					data = nil
				}
				out, written := f.Append([]byte("kept"), data, now, expiry)
				stored, kept := bytes.CutPrefix(out, []byte("kept"))
				require.True(t, kept && json.Valid(stored), "%s", out)
				require.True(t, written <= expiry && written >= expiry-f.Slack(), "asked for %d, got %d", expiry, written)

				value, err := f.Read(stored)
				require.NoError(t, err, "%s", stored)
				require.Equal(t, Value{Data: data, Expiry: written, Created: value.Created, Writer: ownWriter(f)}, value, "%s", stored)
				require.LessOrEqual(t, value.Created, now)
				checkProbe(t, f, stored, value)

				_, err = f.Read(stored[:1+r.IntN(len(stored)-1)])
				require.Error(t, err, "a part of %s", stored)

				if !f.embedded {
					other := scrambled(r, f.root, stored)
					again, err := f.Read([]byte(other))
					require.NoError(t, err, other)
					require.Equal(t, Value{Data: data, Expiry: written, Created: value.Created, Writer: Application, Settled: true}, again, other)
				}
			}
		})
	}
}

func checkProbe(t *testing.T, f *Format, stored []byte, value Value) {
	t.Helper()
	expiry, ok := f.ProbeExpiry(getRange(f, stored))
	if ok {
		require.NotNil(t, value.Data, "%s", stored)
		require.Equal(t, value.Expiry, expiry, "%s", stored)
	} else if rawjson.At(value.Data, 0) == '{' {
		require.False(t, f.probe.hasExpiry, "a row was not seen in %s", stored)
	}
}

// ownWriter is what a format can tell of a value that Append wrote.
func ownWriter(f *Format) Writer {
	if f.HasVersion() {
		return Preheatd
	}
	return UnknownWriter
}

func TestAnEditIsNotOwn(t *testing.T) {
	for _, template := range testTemplates() {
		f := mustParse(t, template, shanghai)
		const edits = 1000
		owned := 0
		stored, _ := f.Append(nil, []byte(`["price"]`), testNow, testExpiry)
		for i := range edits {
			value, err := f.Read(bytes.Replace(stored, []byte("price"), fmt.Append(nil, i), 1))
			require.NoError(t, err)
			if value.Writer == Preheatd {
				owned++
			}
		}
		if f.slots[slotVersion] != nil {
			assert.LessOrEqual(t, owned, 1, template) // a number has 24 bits of checksum
		} else {
			assert.Zero(t, owned, template)
		}
	}

	stored, _ := envelope.Append(nil, []byte("1"), testNow, testExpiry)
	value, err := envelope.Read(bytes.Replace(stored, []byte("445123"), []byte("445124"), 1))
	require.NoError(t, err)
	assert.Equal(t, Application, value.Writer, "the expiry was edited")
}

func TestEachWriteHasANewVersion(t *testing.T) {
	for style, pattern := range map[string]string{
		"":       `^\["[0-9a-f]{16}",`,
		"number": `^\[[1-9]\d{13},`,
		"uuid":   `^\["[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}",`,
	} {
		f := mustParse(t, `["$version `+style+`","$expiry millis","$data"]`, "")
		seen := map[string]bool{}
		for range 100 {
			stored, _ := f.Append(nil, []byte("1"), testNow, testExpiry)
			require.Regexp(t, pattern, string(stored))
			seen[string(stored)] = true
		}
		assert.GreaterOrEqual(t, len(seen), 98)
	}
}

func TestClockChangesMakeNoKeyLateOrAlwaysDue(t *testing.T) {
	changes := map[string][]string{
		"America/New_York":    {"2030-03-10T07:00:00Z", "2030-11-03T06:00:00Z"},
		"Europe/Dublin":       {"2030-03-31T01:00:00Z", "2030-10-27T01:00:00Z"},
		"Australia/Lord_Howe": {"2030-04-06T15:00:00Z", "2030-10-05T15:30:00Z"},
	}
	for zoneName, instants := range changes {
		for _, instant := range instants {
			t.Run(zoneName+instant, func(t *testing.T) {
				t.Parallel()
				change, err := time.Parse(time.RFC3339, instant)
				require.NoError(t, err)
				for _, name := range []string{"local", "local-space-seconds", "array"} {
					checkAroundChange(t, mustParse(t, withExpiry(name), zoneName), change.UnixMilli())
				}
			})
		}
	}
}

func checkAroundChange(t *testing.T, f *Format, change int64) {
	t.Helper()
	const hour = 3_600_000
	require.NotEqual(t, f.zone.Offset(change-1), f.zone.Offset(change))
	for now := change - 2*hour; now < change+2*hour; now += 59_999 {
		for _, ttl := range []int64{2000, 600_000, hour} {
			stored, written := f.Append(nil, []byte("1"), now, now+ttl)
			value, err := f.Read(stored)
			require.NoError(t, err)
			require.Equal(t, Value{Data: []byte("1"), Expiry: written, Created: 0}, value)
			require.True(t, written > now+ttl-f.Slack() && written < now+ttl+7000, "%s at %d", stored, now)

			// A reader compares the wall time with its own clock.
			wall, _ := f.expiryLayout().Parse(rawjson.Parse(stored).Members[0].Text)
			for _, moment := range []int64{now, min(max(now, change-1), written-1), written - 1} {
				require.Greater(t, wall, moment+f.zone.Offset(moment), "%s looks expired at %d", stored, moment)
			}
		}
	}
}

func TestAnApplicationsWallTimeIsNeverReadLate(t *testing.T) {
	f := mustParse(t, withExpiry("local"), "America/New_York")
	for wall, want := range map[string]string{
		"2030-11-03T01:30:00": "2030-11-03T05:30:00Z", // repeated: the first pass
		"2030-11-03T02:01:00": "2030-11-03T07:01:00Z",
		"2030-03-10T02:30:00": "2030-03-10T07:00:00Z", // skipped: when the clock jumps
		"2030-03-10T03:00":    "2030-03-10T07:00:00Z",
	} {
		value, err := f.Read([]byte(`{"e":"` + wall + `","d":1}`))
		require.NoError(t, err)
		assert.Equal(t, want, time.UnixMilli(value.Expiry).UTC().Format(time.RFC3339), wall)
	}
}
