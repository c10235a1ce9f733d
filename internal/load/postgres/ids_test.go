package postgres_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestIDsMatchByValue(t *testing.T) {
	t.Parallel()
	const uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	for name, c := range map[string]struct {
		table, query string
		ids          []string
		absent       string
	}{
		"integer": {"SELECT 7 AS id", "", []string{"7", "007", "+7"}, "8"},
		"uuid":    {"SELECT '" + uuid + "'::uuid AS id", "", []string{uuid, strings.ToUpper(uuid), strings.ReplaceAll(uuid, "-", "")}, "b" + uuid[1:]},
		"numeric": {"SELECT 7.5 AS id", "", []string{"7.5", "07.50"}, "7.6"},
		"date":    {"SELECT date '2030-01-02' AS id", "", []string{"2030-01-02", "20300102"}, "2030-01-03"},
		"text":    {`SELECT E'a,"b"\\{ *' AS id`, "", []string{`a,"b"\{ *`}, "NULL"},
		"text that ignores case": {
			`SELECT 'Ann'::text AS id; CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
			ALTER TABLE thing ALTER id TYPE text COLLATE loose`, "", []string{"Ann", "ann"}, "Anne",
		},
		"pair": {"SELECT 1 AS a, 2 AS b", `SELECT k AS id FROM unnest($1::text[]) k
			JOIN thing ON a = split_part(k, ':', 1)::int AND b = split_part(k, ':', 2)::int`, []string{"1:2", "01:2"}, "2:1"},
		"composite type": {"SELECT 1 AS a, 2 AS b", "SELECT thing AS id FROM unnest($1::thing[]) k JOIN thing USING (a, b)", []string{"(1,2)"}, "(2,1)"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if strings.Contains(c.table, "icu") && !rig.Value[bool](t, f.PostgresURL, "SELECT bool_or(collprovider = 'i') FROM pg_collation") {
				t.Skip("this Postgres was built without ICU")
			}
			f.Exec("CREATE TABLE thing AS " + c.table)
			source := f.source(cmp.Or(c.query, "SELECT * FROM thing WHERE id = ANY($1)"))
			rows := f.load(source, slices.Concat([]string{c.absent, c.absent}, c.ids, c.ids)...)
			require.Equal(t, []load.Row{{}, {}}, rows[:2])
			for _, row := range rows[2:] {
				require.NoError(t, row.Err)
				require.NotEmpty(t, row.Data)
			}
		})
	}
}

func TestRowsFindTheirIDsInAnyOrder(t *testing.T) {
	f := newFixture(t)
	for _, idType := range []string{"bigint", "numeric"} { // compared by Go, and by Postgres
		f.Exec("ALTER TABLE shop ALTER id TYPE " + idType)
		rows := f.load(f.source(rig.ShopQuery+" ORDER BY id DESC"), "2", "02", "999", "3", "1", "2")
		require.Equal(t, []load.Row{shop("2"), shop("2"), {}, shop("3"), shop("1"), shop("2")}, rows, idType)
	}
}

func TestStrayRowIsNoProofThatARowIsGone(t *testing.T) {
	f := newFixture(t)
	for _, stray := range []string{"77", "NULL"} {
		rows := f.load(f.source(rig.ShopQuery+" UNION ALL SELECT "+stray+", 'stray'"), "1", "999")
		require.Equal(t, []load.Row{shop("1"), {Err: postgres.ErrStrayRow}}, rows)
	}
}

func TestSingleKey(t *testing.T) {
	f := newFixture(t)
	single := func(sql string) *load.Source { return f.sourceOf(f.db.Query(sql, true), "") }
	require.Equal(t, []load.Row{row(`{"count":300}`)}, f.load(single("SELECT count(*) FROM shop"), ""))
	require.Equal(t, []load.Row{{}}, f.load(single("SELECT name FROM shop WHERE false"), ""))
	require.ErrorContains(t, f.load(single("SELECT name FROM shop"), "")[0].Err, "more than one row")
	require.ErrorContains(t, f.loadError(single("SELECT name::int FROM shop"), ""), "invalid input syntax")
	require.True(t, isInvalid(f.loadError(single(rig.ShopQuery), "")))
}

func TestMalformedIDsAreCounted(t *testing.T) {
	f := newFixture(t)
	query := f.db.Query("SELECT * FROM shop WHERE id = ANY($1::int2[])", false)
	count, example := query.Malformed(t.Context(), slices.Values([]string{"1", "32768", "007", "x"}))
	require.Equal(t, 2, count)
	require.EqualError(t, example, `"32768": malformed id: the query takes 16-bit integers`)
}

func TestEachIDSkipsNullsAndEmptyTexts(t *testing.T) {
	f := newFixture(t)
	var ids []string
	collect := func(id []byte) error {
		ids = append(ids, string(id))
		return nil
	}
	require.NoError(t, f.db.EachID(t.Context(), "SELECT code, 1 AS id FROM unnest('{a,NULL,\"\",b}'::text[]) code;", collect))
	require.Equal(t, []string{"a", "b"}, ids)
	require.True(t, isInvalid(f.db.EachID(t.Context(), rig.ShopQuery, collect)))
}
