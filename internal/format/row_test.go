package format

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestRawRowsEqualRowToJSON(t *testing.T) {
	t.Parallel()
	database, raw := rig.Database(t), mustParse(t, "raw", "")
	text := func(s string) Cell { return Cell{Text: []byte(s)} }
	year := func(y int) Cell { return Cell{Int: time.Date(y, 3, 15, 12, 0, 0, 120_000, time.UTC).UnixMicro()} }
	for _, c := range []struct {
		sql  string
		kind Kind
		cell Cell
	}{
		{`-9223372036854775807`, KindInt, Cell{Int: -math.MaxInt64}},
		{`true`, KindBool, Cell{Int: 1}},
		{`NULL::text`, KindText, Cell{Null: true}},
		{`1e20::float8`, KindFloat, text("1e+20")},
		{`'-Infinity'::float8`, KindFloat, text("-Infinity")},
		{`'NaN'::numeric`, KindDecimal, text("NaN")},
		{`38.50`, KindDecimal, text("38.50")},
		{`E'"\\/\b\f\n\r\t\x01\x1f\x7f<青😀 !#'`, KindText, text("\"\\/\b\f\n\r\t\x01\x1f\x7f<青😀 !#")},
		{`'\x00ff'::bytea`, KindBytes, text("\x00\xff")},
		{`' {"a" : 1}'::json`, KindJSON, text(` {"a" : 1}`)},
		{`'2030-01-01 09:15'::timestamp`, KindTimestamp, Cell{Int: wallMicros}},
		{`'1969-03-15 12:00:00.00012Z'::timestamptz`, KindTimestampTZ, year(1969)},
		{`'12345-03-15 12:00:00.00012Z'::timestamptz`, KindTimestampTZ, year(12345)},
		{`'0044-03-15 12:00:00.00012Z BC'::timestamptz`, KindTimestampTZ, year(-43)},
		{`'infinity'::timestamptz`, KindTimestampTZ, Cell{Int: math.MaxInt64}},
		{`'-infinity'::timestamp`, KindTimestamp, Cell{Int: math.MinInt64}},
	} {
		want := rig.Value[string](t, database, `SELECT row_to_json(r)::text FROM (SELECT 7 AS id, `+c.sql+` AS "a""b") r`)
		row := testRow{Columns: []Column{{"id", KindInt}, {`a"b`, c.kind}}, Cells: []Cell{{Int: 7}, c.cell}}
		assert.Equal(t, want, string(encodeRow(t, raw, row)))
	}
}

func TestRowsFollowTheFormat(t *testing.T) {
	times := shop("update_time", "seen_at")
	for _, c := range []struct {
		format, zone string
		row          testRow
		want         string
	}{
		{"envelope", "", times, `{"update_time":"2030-01-01T09:15:00.000","seen_at":1893553445123}`},
		{"hutool", shanghai, times, `{"updateTime":1893460500000,"seenAt":1893553445123}`},
		{withExpiry("array"), shanghai, times, `{"update_time":[2030,1,1,9,15],"seen_at":[2030,1,2,11,4,5,123000000]}`},
		{withExpiry("local-space-seconds"), shanghai, times, `{"update_time":"2030-01-01 09:15:00","seen_at":"2030-01-02 11:04:05"}`},
		{`"$data times=iso"`, shanghai, times, `{"update_time":"2030-01-01T01:15:00.000Z","seen_at":"2030-01-02T03:04:05.123Z"}`},
		{`"$data times=offset"`, "America/St_Johns", shop("seen_at"), `{"seen_at":"2030-01-01T23:34:05.123-03:30"}`},
		{`"$data camel"`, shanghai, shop("seen_at"), `{"seenAt":"2030-01-02T03:04:05.123456+00:00"}`},
		{`"$data times=decimal-seconds"`, "", testRow{Columns: []Column{{"t", KindTimestampTZ}}, Cells: []Cell{{Int: -1500_001}}}, `{"t":-1.501}`},
		{`"$data class=a.B wrap:avg_price=a.D wrap:note=a.S"`, "", shop("avg_price", "note"), `{"@class":"a.B","avg_price":["a.D",38.50],"note":null}`},
		{`"$data wrap=a.B"`, "", shop("id"), `["a.B",{"id":7}]`},
		{`"$data class=a.B wrap=a.L"`, "", single(KindJSON, ` [{"id":7}, { }, 1]`), `["a.L",[{"@class":"a.B","id":7},{"@class":"a.B" },1]]`},
		{"keyv", "", single(KindText, ":)"), `"::)"`},
		{"keyv", "", single(KindBytes, "tea"), `":base64:dGVh"`},
		{"keyv", "", single(KindJSON, `{":a" : ":b","c":["\":",""]}`), `{":a" : "::b","c":["\":",""]}`},
		{"envelope", "", single(KindText, "a\n"), `"a\n"`},
		{"raw", "", single(KindText, "a\n"), "a\n"},
		{"raw", "", single(KindBytes, "\xff"), "\xff"},
	} {
		assert.Equal(t, c.want, string(encodeRow(t, mustParse(t, c.format, c.zone), c.row)), c.format)
	}
}

func TestANullValueColumnIsNoRow(t *testing.T) {
	columns := single(KindJSON, "").Columns
	encoder, err := envelope.NewRowEncoder(columns, "doc")
	require.NoError(t, err)
	for _, cell := range []Cell{{Null: true}, {Text: []byte("null")}} {
		out, ok := encoder.Append([]byte("kept"), []Cell{{Int: 7}, cell})
		assert.False(t, ok)
		assert.Equal(t, "kept", string(out))
	}
	assert.NotNil(t, encodeRow(t, mustParse(t, "raw", ""), single(KindText, "")), "empty text is a row")
}

func TestColumnsThatCannotBeWritten(t *testing.T) {
	columns := append(shop("id", "type_id", "seen_at").Columns, Column{"typeId", KindInt})
	for _, c := range []struct{ format, valueColumn, reason string }{
		{"raw", "doc", `"doc" is not among the query's columns: id, type_id, seen_at, typeId`},
		{"hutool", "", `two fields named "typeId"`},
		{`"$data wrap:price=a.D"`, "", "wrap:price is not among"},
		{`"$data times=local"`, "", "time zone"},
	} {
		_, err := mustParse(t, c.format, "").NewRowEncoder(columns, c.valueColumn)
		assert.ErrorContains(t, err, c.reason)
	}
}
