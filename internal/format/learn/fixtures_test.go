package learn

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format"

	_ "time/tzdata"
)

const (
	shanghai   = "Asia/Shanghai"
	testExpiry = 1893553445123 // 2030-01-02T03:04:05.123Z
	testNow    = testExpiry - 600_000
	wallMicros = 1893489300_000000 // 2030-01-01 09:15:00
)

func mustParse(t testing.TB, template, zone string) *format.Format {
	t.Helper()
	f, err := format.Parse(template, zone)
	require.NoError(t, err, template)
	return f
}

// shop returns a row with the named columns.
func shop(names ...string) Row {
	columns := []format.Column{
		{Name: "id", Kind: format.KindInt}, {Name: "name", Kind: format.KindText}, {Name: "type_id", Kind: format.KindInt}, {Name: "avg_price", Kind: format.KindDecimal},
		{Name: "note", Kind: format.KindText}, {Name: "update_time", Kind: format.KindTimestamp}, {Name: "seen_at", Kind: format.KindTimestampTZ},
	}
	cells := []format.Cell{
		{Int: 7}, {Text: []byte("青石茶馆")}, {Int: 2}, {Text: []byte("38.50")},
		{Null: true}, {Int: wallMicros}, {Int: testExpiry*1000 + 456},
	}
	var row Row
	for i, column := range columns {
		if slices.Contains(names, column.Name) {
			row.Columns, row.Cells = append(row.Columns, column), append(row.Cells, cells[i])
		}
	}
	return row
}

func wholeShop() Row { return shop("id", "name", "type_id", "avg_price", "note", "update_time") }

func single(kind format.Kind, text string) Row {
	return Row{[]format.Column{{Name: "id", Kind: format.KindInt}, {Name: "doc", Kind: kind}}, []format.Cell{{Int: 7}, {Text: []byte(text)}}, "doc"}
}

func encodeRow(t testing.TB, f *format.Format, row Row) []byte {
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
	file, err := os.ReadFile("../testdata/samples.jsonl")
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
