package core

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestBadSQLKeepsTheLastGoodValues(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][2]string{
		"typo":            {"SELECT id FROM shopp WHERE id = ANY($1)", `"shopp" does not exist`},
		"always fails":    {"SELECT id, 1 / 0 AS name FROM shop WHERE id = ANY($1)", "division by zero"},
		"hangs":           {"SELECT id FROM shop, pg_sleep(600) WHERE id = ANY($1)", "timed out"},
		"updates":         {"UPDATE shop SET name = 'hit' WHERE id = ANY($1) RETURNING id", "cannot write"},
		"writes in a CTE": {"WITH gone AS (DELETE FROM shop WHERE id = ANY($1) RETURNING id) SELECT * FROM gone", "cannot write"},
		"writes by call":  {"SELECT id, hit() FROM shop WHERE id = ANY($1)", "read-only transaction"},
		"two statements":  {rig.ShopQuery + "; DELETE FROM shop", "multiple commands"},
		"one id":          {"SELECT id FROM shop WHERE id = $1", "ANY($1)"},
		"id is not first": {"SELECT id + 100 AS other, id FROM shop WHERE id = ANY($1)", "first column must be the id"},
	} {
		t.Run(name, func(t *testing.T) {
			r := presentShops(t, 3)
			r.Exec("CREATE FUNCTION hit() RETURNS int LANGUAGE sql AS $$UPDATE shop SET name = 'hit' RETURNING 1$$")
			setQuery(r, c[0])
			before := r.Envelopes(rig.ShopKeys(3)...)
			result := r.Run(append(warmShops, "--query-timeout", "1s")...)

			require.Equal(t, 1, result.Code)
			for _, part := range []string{`list "shops"`, `id "`, c[1]} {
				require.Contains(t, result.Stderr, part)
			}
			require.Equal(t, before, r.Envelopes(rig.ShopKeys(3)...))
			require.Equal(t, 3, rig.Value[int](t, r.PostgresURL, "SELECT count(*) FROM shop WHERE name = 'old'"))
		})
	}
}

func TestQueryThatResetsReadOnlyIsRolledBack(t *testing.T) {
	r := presentShops(t, 1)
	r.Exec(`CREATE FUNCTION sneak() RETURNS int LANGUAGE plpgsql AS $$
		BEGIN RESET transaction_read_only; UPDATE shop SET name = 'hit'; RETURN 1; END $$`)
	setQuery(r, "SELECT id, sneak() FROM shop WHERE id = ANY($1)")
	r.Run(warmShops...) // newer servers refuse the reset, older ones allow it
	require.Equal(t, "old", rig.Value[string](t, r.PostgresURL, "SELECT name FROM shop"))
}

func TestSQLAsPeoplePasteIt(t *testing.T) {
	r := presentShops(t, 1)
	for _, query := range []string{
		rig.ShopQuery + ";",
		"-- hot shops; by id\r\n" + rig.ShopQuery + " ; -- that's all; really\r\n",
		"/* a; b */ select * from shop where id = any($1) and name <> ';--' -- no newline",
		rig.ShopQuery + ";; /* ; */ ;",
		"WITH hot AS (SELECT * FROM shop WHERE id = ANY($1::int[])) SELECT * FROM hot ORDER BY name;",
		"SELECT s.* FROM unnest($1::text[]) k JOIN shop s ON s.id = k::bigint",
	} {
		setQuery(r, query)
		r.Set(key, expired(), time.Hour)
		r.MustRun(warmShops...)
		require.Equal(t, `{"id":1,"name":"old"}`, string(r.Envelope(key).Data), query)
	}
}

func TestRowsAreWhatPostgresCallsJSON(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, "format = 'raw'")
	r.Exec(`CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN cents AS numeric(30, 2);
		CREATE TABLE wide AS SELECT 1::int2 AS id, 9223372036854775807 AS big, 12345678901234567890.12345678901234567890 AS exact,
			0.1::float8 + 0.2 AS sum, 'NaN'::float4 AS nan, 1e300::float8 AS huge, 99999999999999999999.5::cents AS price,
			E'"quo\\te" \n\u0001 茶' AS "Odd ""name""", ''::varchar AS empty, 'ab'::char(4) AS padded, NULL::text AS nothing, true AS yes,
			'\x00ff'::bytea AS bytes, gen_random_uuid() AS uuid, '{"a":[],"n":100000000000000000001}'::json AS json, ARRAY[1, NULL] AS list,
			'glad'::mood AS mood, (1, 'x')::pair AS pair, date '2030-01-02' AS day, interval '1 day' AS span, '10.0.0.0/8'::inet AS net,
			timestamptz '2030-01-02 03:04:05.123456Z' AS at, timestamp '1969-07-20 20:17:40' AS local, 'infinity'::timestamptz AS never`)
	setQuery(r, "SELECT * FROM wide WHERE id = ANY($1)")
	r.Set(key, "{}", time.Hour)
	r.MustRun(warmShops...)
	require.Equal(t, rig.Value[string](t, r.PostgresURL, "SELECT row_to_json(wide)::text FROM wide"), r.Get(key))
}

func TestIDsMatchByValueAndKeepTheirKeys(t *testing.T) {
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
			r := presentShops(t, 0)
			if strings.Contains(c.table, "icu") && !rig.Value[bool](t, r.PostgresURL, "SELECT bool_or(collprovider = 'i') FROM pg_collation") {
				t.Skip("this Postgres was built without ICU")
			}
			r.Exec("CREATE TABLE thing AS " + c.table)
			setQuery(r, cmp.Or(c.query, "SELECT * FROM thing WHERE id = ANY($1)"))
			for _, id := range append(c.ids, c.absent) {
				r.Exec("INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', $1)", id)
				r.Set("shop:"+id, expired(), time.Hour)
			}
			require.Equal(t, summary{Total: len(c.ids) + 1, Changed: len(c.ids), Missing: 1}, summaryOf(t, r.MustRun(warmShops...)))
			absent := r.Envelope("shop:" + c.absent)
			require.Equal(t, "null", string(absent.Data))
			require.LessOrEqual(t, absent.ExpireTime, time.Now().Add(time.Minute).UnixMilli())
		})
	}
}

func TestSelectStarFollowsAlterTable(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, 2*time.Second, "query = 'SELECT * FROM shop WHERE id = ANY($1)'")
	r.Daemon("a")
	for _, step := range [][2]string{
		{"SELECT", `{"id":1,"name":"old"}`},
		{"ALTER TABLE shop ADD tags int[] DEFAULT '{1}'", `{"id":1,"name":"old","tags":[1]}`},
		{"ALTER TABLE shop DROP name, ADD stars int DEFAULT 5", `{"id":1,"tags":[1],"stars":5}`},
		{"ALTER TABLE shop RENAME stars TO score", `{"id":1,"tags":[1],"score":5}`},
		{"ALTER TABLE shop DROP tags", `{"id":1,"score":5}`},
	} {
		r.Exec(step[0])
		r.Await(step[1], func() bool { return string(r.Envelope(key).Data) == step[1] })
	}
	require.Empty(t, r.ShardReport("shops", 0).LastError)
}
