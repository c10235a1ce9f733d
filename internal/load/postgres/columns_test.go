package postgres_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestRowsAreWhatPostgresCallsJSON(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN cents AS numeric(30, 2);
		CREATE TABLE wide AS SELECT 1::int2 AS id, 9223372036854775807 AS big, 12345678901234567890.12345678901234567890 AS exact,
			0.1::float8 + 0.2 AS sum, 'NaN'::float4 AS nan, 1e300::float8 AS huge, 99999999999999999999.5::cents AS price,
			E'"quo\\te" \n\u0001 茶' AS "Odd ""name""", ''::varchar AS empty, 'ab'::char(4) AS padded, NULL::text AS nothing, true AS yes,
			'\x00ff'::bytea AS bytes, gen_random_uuid() AS uuid, '{"a":[],"n":100000000000000000001}'::json AS json, ARRAY[1, NULL] AS list,
			'glad'::mood AS mood, (1, 'x')::pair AS pair, date '2030-01-02' AS day, interval '1 day' AS span, '10.0.0.0/8'::inet AS net,
			timestamptz '2030-01-02 03:04:05.123456Z' AS at, timestamp '1969-07-20 20:17:40' AS local, 'infinity'::timestamptz AS never`)
	want := rig.Value[string](t, f.PostgresURL, "SELECT row_to_json(wide)::text FROM wide")
	require.Equal(t, want, string(f.load(f.source("SELECT * FROM wide WHERE id = ANY($1)"), "1")[0].Data))
}

func TestRecordsOutlastTheirLoad(t *testing.T) {
	f := newFixture(t)
	query := f.db.Query(`SELECT id::int, repeat(id::text, 1000) AS name, NULL::date AS day, timestamptz 'epoch' AS at
		FROM shop WHERE id = ANY($1)`, false)
	ids := append(idsUpTo(300), "301", "malformed")
	columns, records, err := load.Records(t.Context(), query, ids...)
	require.NoError(t, err)
	require.Equal(t, []format.Column{
		{Name: "id", Kind: format.KindInt}, {Name: "name", Kind: format.KindText},
		{Name: "day", Kind: format.KindJSON}, {Name: "at", Kind: format.KindTimestampTZ},
	}, columns)
	for i, id := range ids[:300] {
		require.Equal(t, []format.Cell{{Int: int64(i + 1)}, {Text: []byte(strings.Repeat(id, 1000))}, {Null: true}, {Int: 0}}, records[i])
	}
	require.Equal(t, [][]format.Cell{nil, nil}, records[300:])
}

func TestEmptyValueIsARowAndNullIsNone(t *testing.T) {
	f := newFixture(t)
	f.Exec("UPDATE shop SET name = CASE id WHEN 1 THEN '' END")
	require.Equal(t, []load.Row{{Data: []byte{}}, {}}, f.load(f.sourceOf(f.db.Query(rig.ShopQuery, false), "name"), "1", "2"))
}

func TestLoadFollowsAlterTable(t *testing.T) {
	f := newFixture(t)
	source := f.source("SELECT * FROM shop WHERE id = ANY($1)")
	for _, step := range [][3]string{
		{"SELECT", `{"id":1,"name":"old"}`, `{"id":null,"name":null}`},
		{"ALTER TABLE shop ADD tags int[] DEFAULT '{1}'", `{"id":1,"name":"old","tags":[1]}`, `{"id":null,"name":null,"tags":null}`},
		{"ALTER TABLE shop DROP name, ADD stars int DEFAULT 5", `{"id":1,"tags":[1],"stars":5}`, `{"id":null,"tags":null,"stars":null}`},
		{"ALTER TABLE shop RENAME stars TO score", `{"id":1,"tags":[1],"score":5}`, `{"id":null,"tags":null,"score":null}`},
		{"ALTER TABLE shop DROP tags", `{"id":1,"score":5}`, `{"id":null,"score":null}`},
		{"ALTER TABLE shop ALTER score TYPE text", `{"id":1,"score":"5"}`, `{"id":null,"score":null}`},
		{"ALTER TABLE shop ALTER id TYPE text", `{"id":"1","score":"5"}`, `{"id":null,"score":null}`},
	} {
		f.Exec(step[0])
		require.Equal(t, step[1], string(f.load(source, "1")[0].Data), step[0])
		require.Equal(t, step[2], string(source.Shape().Example), step[0])
	}
}

// Without the query's shape, a value that is not the list's would pass for its own.
func TestFailedQueryKeepsItsShape(t *testing.T) {
	f := newFixture(t)
	source := f.source(rig.ShopQuery)
	require.NoError(t, source.Check(t.Context()))
	f.Exec("DROP TABLE shop")
	require.True(t, isInvalid(f.loadError(source, "1")))
	require.NotEmpty(t, source.Shape().Example)
}

func TestValueColumnThatComesAndGoes(t *testing.T) {
	f := newFixture(t)
	source := f.sourceOf(f.db.Query("SELECT * FROM shop WHERE id = ANY($1)", false), "title")
	for range 2 { // before the first load, and after it
		err := f.loadError(source, "1")
		require.True(t, isInvalid(err), err)
		require.ErrorContains(t, err, `"title" is not among`)
		f.Exec("ALTER TABLE shop RENAME name TO title")
		require.NoError(t, source.Check(t.Context()))
		require.Equal(t, []load.Row{row("old")}, f.load(source, "1"))
		f.Exec("ALTER TABLE shop RENAME title TO name")
	}
}
