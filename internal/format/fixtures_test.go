package format

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format/timelayout"
)

const (
	shanghai   = "Asia/Shanghai"
	testExpiry = 1893553445123 // 2030-01-02T03:04:05.123Z
	testNow    = testExpiry - 600_000
	wallMicros = 1893489300_000000 // 2030-01-01 09:15:00
)

const resiCacheTemplate = `{"version":2,"payload":{"@class":"io.github.davidhlp.spring.cache.redis.cache.CachedValue",` +
	`"value":{"@class":"java.util.LinkedHashMap","version":2,"payload":"$data camel times=local class=com.example.Shop omit=value"},` +
	`"ttl":"$ttl seconds","createdTime":"$created millis","lastAccessTime":"$now millis",` +
	`"visitTimes":"$any 0","expired":"$any false","version":"$version number"}}`

var layouts = timelayout.All(timelayout.Zone{})

type testRow struct {
	Columns     []Column
	Cells       []Cell
	ValueColumn string
}

func mustParse(t testing.TB, format, zone string) *Format {
	t.Helper()
	f, err := Parse(format, zone)
	require.NoError(t, err, format)
	return f
}

func withExpiry(layout string) string { return `{"e":"$expiry ` + layout + `","d":"$data"}` }

// testTemplates covers every layout, slot and way to hold the data.
func testTemplates() []string {
	templates := []string{
		resiCacheTemplate,
		`{"$string":{"v":"$version","d":"$data omit","e":"$expiry iso"}}`,
		`{"$string":{"e":"$expiry millis","d":"$data"}}`,
		`{"d":"$data string","e":"$expiry millis"}`,
		`{"v":"$version uuid","e":"$expiry seconds","d":"$data null-value"}`,
		`{"v":"$version","d":"$data omit","e":"$expiry millis"}`,
		`{"kind":"$$cache","d":"$data omit","e":"$expiry array"}`,
		`["$data","$expiry array"]`,
		`{"c":"$created seconds","d":"$data","t":"$ttl millis"}`,
		`{"c":"$created seconds","t":"$ttl seconds","d":"$data"}`,
		`{"c":"$created local","t":"$ttl seconds","d":"$data"}`,
		`{"c":"$created local-seconds","t":"$ttl millis","d":"$data"}`,
		`{"c":"$created iso","t":"$ttl seconds","e":"$expiry millis","d":"$data"}`,
	}
	for _, named := range Names() {
		templates = append(templates, named.Template)
	}
	for _, s := range layouts {
		templates = append(templates, withExpiry(s.Name), `{"d":"$data","e":"$expiry `+s.Name+`"}`)
	}
	return templates
}

// getRange cuts the probe out of a value as Redis does.
func getRange(f *Format, stored []byte) []byte {
	start, end := f.ProbeRange()
	if start < 0 {
		return stored[max(0, len(stored)+int(start)):]
	}
	return stored[:min(len(stored), int(end)+1)]
}

// shop returns a row with the named columns.
func shop(names ...string) testRow {
	columns := []Column{
		{"id", KindInt}, {"name", KindText}, {"type_id", KindInt}, {"avg_price", KindDecimal},
		{"note", KindText}, {"update_time", KindTimestamp}, {"seen_at", KindTimestampTZ},
	}
	cells := []Cell{
		{Int: 7}, {Text: []byte("青石茶馆")}, {Int: 2}, {Text: []byte("38.50")},
		{Null: true}, {Int: wallMicros}, {Int: testExpiry*1000 + 456},
	}
	var row testRow
	for i, column := range columns {
		if slices.Contains(names, column.Name) {
			row.Columns, row.Cells = append(row.Columns, column), append(row.Cells, cells[i])
		}
	}
	return row
}

func single(kind Kind, text string) testRow {
	return testRow{[]Column{{"id", KindInt}, {"doc", kind}}, []Cell{{Int: 7}, {Text: []byte(text)}}, "doc"}
}

func encodeRow(t testing.TB, f *Format, row testRow) []byte {
	t.Helper()
	encoder, err := f.NewRowEncoder(row.Columns, row.ValueColumn)
	require.NoError(t, err)
	data, ok := encoder.Append(nil, row.Cells)
	require.True(t, ok)
	return data
}

type sample struct {
	Name    string
	Value   string
	Hex     string    `json:"value_hex"`
	Expires time.Time `json:"expires_at_utc"`
}

func loadSamples(t testing.TB) map[string]sample {
	t.Helper()
	file, err := os.ReadFile("testdata/samples.jsonl")
	require.NoError(t, err)
	samples := map[string]sample{}
	for line := range bytes.Lines(file) {
		var s sample
		require.NoError(t, json.Unmarshal(line, &s))
		binary, err := hex.DecodeString(s.Hex)
		require.NoError(t, err)
		s.Value += string(binary)
		samples[s.Name] = s
	}
	return samples
}
