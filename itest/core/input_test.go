package core

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/testbed"
	"github.com/preheatd/preheatd/itest/rig"
)

// presentShops returns a rig whose keys are all present, so that a warm has no fills to wait for.
func presentShops(t *testing.T, rows int, set ...string) *rig.Rig {
	t.Parallel()
	r := rig.New(t)
	r.Shops(rows, 10*time.Minute, set...)
	for _, key := range rig.ShopKeys(rows) {
		r.Set(key, expired(), time.Hour)
	}
	return r
}

func setQuery(r *rig.Rig, query string) { r.Exec("UPDATE preheat.lists SET query = $1", query) }

func TestOneBadIDCostsNothingElse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare   func(*rig.Rig)
		id, cause string
	}{
		"malformed id": {func(r *rig.Rig) { r.Exec("UPDATE preheat.hot_keys SET id = '2; DROP' WHERE id = '2'") }, "2; DROP", "malformed id"},
		"id that only Postgres can refuse": {func(r *rig.Rig) {
			r.Exec("ALTER TABLE shop ALTER id TYPE numeric; UPDATE preheat.hot_keys SET id = 'two' WHERE id = '2'")
		}, "two", "invalid input syntax"},
		"two rows":    {func(r *rig.Rig) { setQuery(r, rig.ShopQuery+" UNION ALL SELECT 2, 'twin' WHERE 2 = ANY($1)") }, "2", "more than one row"},
		"failing row": {func(r *rig.Rig) { setQuery(r, rig.ShopQuery+" AND 1 / (id - 2) IS NOT NULL") }, "2", "division by zero"},
		"huge value":  {func(r *rig.Rig) { r.Exec("UPDATE shop SET name = repeat('x', 17 << 20) WHERE id = 2") }, "2", "size limit of 16 MiB"},
		"another type": {func(r *rig.Rig) {
			r.Del("shop:2")
			r.Redis.HSet(r.T.Context(), "shop:2", "name", "hash")
		}, "2", "another Redis type"},
		"foreign value": {func(r *rig.Rig) { r.Set("shop:2", "\xac\xed\x00\x05sr", 0) }, "2", "not a value of the list's format"},
	} {
		t.Run(name, func(t *testing.T) {
			r := presentShops(t, 3)
			c.prepare(r)
			before := r.Redis.Dump(t.Context(), "shop:2").Val()
			result := r.Run(warmShops...)

			require.Equal(t, 1, result.Code)
			for _, part := range []string{`list "shops"`, `id "` + c.id + `"`, c.cause} {
				require.Contains(t, result.Stderr, part)
			}
			require.Equal(t, 2, summaryOf(t, result.Stdout).Changed)
			require.Equal(t, "old", r.Envelope("shop:3").Name())
			require.Equal(t, before, r.Redis.Dump(t.Context(), "shop:2").Val())
		})
	}
}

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
			require.Equal(t, 3, testbed.Value[int](t, r.PostgresURL, "SELECT count(*) FROM shop WHERE name = 'old'"))
		})
	}
}

func TestQueryThatResetsReadOnlyIsRolledBack(t *testing.T) {
	r := presentShops(t, 1)
	r.Exec(`CREATE FUNCTION sneak() RETURNS int LANGUAGE plpgsql AS $$
		BEGIN RESET transaction_read_only; UPDATE shop SET name = 'hit'; RETURN 1; END $$`)
	setQuery(r, "SELECT id, sneak() FROM shop WHERE id = ANY($1)")
	r.Run(warmShops...) // newer servers refuse the reset, older ones allow it
	require.Equal(t, "old", testbed.Value[string](t, r.PostgresURL, "SELECT name FROM shop"))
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
	require.Equal(t, testbed.Value[string](t, r.PostgresURL, "SELECT row_to_json(wide)::text FROM wide"), r.Get(key))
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
		"pair": {"SELECT 1 AS a, 2 AS b", `SELECT k AS id FROM unnest($1::text[]) k
			JOIN thing ON a = split_part(k, ':', 1)::int AND b = split_part(k, ':', 2)::int`, []string{"1:2", "01:2"}, "2:1"},
		"composite type": {"SELECT 1 AS a, 2 AS b", "SELECT thing AS id FROM unnest($1::thing[]) k JOIN thing USING (a, b)", []string{"(1,2)"}, "(2,1)"},
	} {
		t.Run(name, func(t *testing.T) {
			r := presentShops(t, 0)
			r.Exec("CREATE TABLE thing AS " + c.table)
			if setQuery(r, "SELECT * FROM thing WHERE id = ANY($1)"); c.query != "" {
				setQuery(r, c.query)
			}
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
	require.Empty(t, reportOf(r, "shops").LastError)
}

func TestSingleKeyAndValueColumn(t *testing.T) {
	r := presentShops(t, 2)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl, value_column, format) VALUES
		('top', 'top', 'SELECT json_agg(id ORDER BY id) AS ids FROM shop', '1 hour', 'ids', 'envelope'),
		('count', 'count', 'SELECT count(*) FROM shop;', '1 hour', 'count', 'raw')`)
	r.Daemon("a")
	r.Await("both to settle", func() bool { return r.TTL("top") > time.Hour && r.TTL("count") > time.Minute })
	require.JSONEq(t, "[1,2]", string(r.Envelope("top").Data))
	require.Equal(t, "2", r.Get("count"))
	require.LessOrEqual(t, r.TTL("count"), time.Hour)
	require.Equal(t, 2, r.Run("warm", "--list", "top", "--ids", "1").Code)
}

func TestStoredValueAndRedisTTL(t *testing.T) {
	r := presentShops(t, 2)
	r.Set("shop:2", expired(), 0)
	versions := map[string]bool{}
	for _, step := range []struct {
		hardTTL  string
		one, two time.Duration
	}{{"NULL", time.Hour, -1}, {"NULL", time.Hour, -1}, {"'20 minutes'", 20 * time.Minute, 20 * time.Minute}, {"'0'", -1, -1}} {
		r.Exec("UPDATE preheat.lists SET hard_ttl = " + step.hardTTL)
		began := time.Now()
		r.MustRun(warmShops...)
		for key, want := range map[string]time.Duration{"shop:1": step.one, "shop:2": step.two} {
			ttl := r.TTL(key)
			require.True(t, ttl == want || want > 0 && ttl < want && ttl > want-time.Since(began)-time.Second, "%s has %s, with hard_ttl %s", key, ttl, step.hardTTL)
		}
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(r.Get(key)), &fields))
		require.Len(t, fields, 3)
		value := r.Envelope(key)
		require.WithinRange(t, time.UnixMilli(value.ExpireTime).Add(-10*time.Minute), began.Add(-time.Second), time.Now())
		require.False(t, versions[value.Version], "every write has a new version")
		versions[value.Version] = true
	}
}

func TestRawKeyWithoutTTLIsUntouchedByAFailure(t *testing.T) {
	r := presentShops(t, 1, rawName, "query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND 1 / (id - 1) = 0'")
	r.Set(key, "good", 0)
	require.Equal(t, 1, r.Run(warmShops...).Code)
	require.Equal(t, "good", r.Get(key))
	require.EqualValues(t, -1, r.TTL(key))
}

func TestValuesThatTurnLargeAreCapturedInParts(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t, "--client-output-buffer-limit", "normal", "8mb", "0", "0")
	r := rig.On(t, testbed.Database(t), server.URL(), server.Client())
	r.Shops(130, time.Hour)
	large := rig.AppEnvelope(1, strings.Repeat("x", 256<<10), time.Now())
	for i, key := range rig.ShopKeys(130) {
		if r.Set(key, expired(), time.Hour); i >= 32 { // after the first batch
			r.Set(key, large, time.Hour)
		}
	}
	require.Equal(t, 130, summaryOf(t, r.MustRun(warmShops...)).Changed)
	require.NotContains(t, server.Log(), "output buffer limits")
}

func TestServersThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	stopped := testbed.Redis(t)
	stopped.Stop()
	for name, c := range map[string][3]string{
		"no Postgres":    {"--postgres-url", "postgres://app:hunter2@" + stopped.Addr() + "/shop", "connect to Postgres"},
		"no source":      {"--source-url", "postgres://app:hunter2@" + stopped.Addr() + "/shop", "connect to Postgres"},
		"no Redis":       {"--redis-url", "redis://:hunter2@" + stopped.Addr(), "connect to Redis at " + stopped.Addr()},
		"never migrated": {"--postgres-url", testbed.Database(t), "preheatd migrate"},
		"no such list":   {"--list", "shop", `list "shop": no such list`},
	} {
		t.Run(name, func(t *testing.T) {
			r := presentShops(t, 1)
			result := r.Run(append(warmShops, c[0], c[1])...)
			require.Equal(t, 1, result.Code)
			require.Contains(t, result.Stderr, c[2])
			require.NotContains(t, result.Output(), "hunter2")
			require.Equal(t, "stale", r.Envelope(key).Name())
		})
	}
}

func TestRawRecognisesItsOwnValues(t *testing.T) {
	t.Parallel()
	t.Run("a row that looks like a wrapper", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t)
		r.Shops(20, time.Hour, "format = 'raw', query = 'SELECT id AS code, name AS value, now() AS expires_at FROM shop WHERE id = ANY($1)'")
		r.MustRun(warmShops...)
		r.Exec("DELETE FROM shop WHERE id = 1")
		require.Equal(t, summary{Total: 20, Changed: 19, Missing: 1}, summaryOf(t, r.MustRun(warmShops...)))
		require.Empty(t, r.Get(key))
	})
	for name, column := range map[string]string{"text": "name", "bytes": "decode(name, 'escape') AS name"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(1, time.Hour, rawName)
			setQuery(r, "SELECT id, "+column+" FROM shop WHERE id = ANY($1)")
			for _, value := range []string{`\000`, "hi", `{"a":1}`, `\377`} {
				r.Exec(rename, value)
				s := summaryOf(t, r.MustRun(warmShops...))
				require.Equal(t, 1, s.Filled+s.Changed, value)
			}
			r.Exec("DELETE FROM shop")
			r.MustRun(warmShops...)
			require.EqualValues(t, -2, r.TTL(key))
		})
	}
}

func TestAnyErrorCodeCanBeOneRows(t *testing.T) {
	r := presentShops(t, 200)
	r.Exec(`CREATE FUNCTION label(id bigint) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
		IF id = 150 THEN RAISE USING ERRCODE = 'ZZ001'; ELSIF id <> 100 THEN RETURN 'fine'; END IF; END $$`)
	setQuery(r, "SELECT id, label(id) FROM shop WHERE id = ANY($1)")
	result := r.Run(warmShops...)
	require.Equal(t, summary{Total: 200, Changed: 198, Failed: 2}, summaryOf(t, result.Stdout))
	require.Contains(t, result.Stderr, `id "100"`)
}

func TestWarmEndsWithoutRedisTime(t *testing.T) {
	r := presentShops(t, 2)
	require.NoError(t, r.Redis.Do(t.Context(), "acl", "setuser", "default", "-time").Err())
	result := r.Run(warmShops...)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "read the time from Redis")
}
