package core

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestQueryThatFailsForEveryRowIsNoStampede(t *testing.T) {
	t.Parallel()
	server := rig.Postgres(t)
	redis := rig.Redis(t)
	r := rig.On(t, server.URL(), redis.URL(), redis.Client())
	r.Shops(1000, time.Hour, "query = 'SELECT id, name::int FROM shop WHERE id = ANY($1)'")
	r.Daemon("a")
	r.Await("the verdict", func() bool { return strings.Contains(r.ShardReport("shops", 0).Broken, "invalid input syntax") })
	r.Throughout(3*time.Second, "fewer failed statements than ids", func() bool { return strings.Count(server.Log(), "ERROR:") < 500 })
}

func TestLockedTableDelaysNoOtherList(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(20, 2*time.Second)
	r.Exec(`CREATE TABLE locked AS SELECT generate_series(1, 300) AS id;
		INSERT INTO preheat.lists (name, key_pattern, query, ttl)
		SELECT n, n || ':*', 'SELECT id FROM locked WHERE id = ANY($1)', '2 s' FROM generate_series(1, 3) n;
		INSERT INTO preheat.hot_keys (list, id) SELECT n, id FROM locked, generate_series(1, 3) n`)
	r.Daemon("a", "--query-timeout", "5m")
	r.Await("every list to be warm", func() bool { return r.Redis.Exists(t.Context(), "1:300", "2:300", "3:300", "shop:20").Val() == 4 })

	r.Begin("LOCK locked")
	r.Await("the others to be stuck", func() bool {
		return r.ShardReport("1", 0).Overdue > 0 && r.ShardReport("2", 0).Overdue > 0 && r.ShardReport("3", 0).Overdue > 0
	})
	r.Rename("new")
	r.AwaitShops(20, "new")
}

func TestBadListsAndIDsHarmNoOther(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(40, 4*time.Second, `query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND 1 / (id - 7) IS NOT NULL'`)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES
			('hangs', 'hangs:*', 'SELECT id FROM shop, pg_sleep(60) WHERE id = ANY($1)', '1 min'),
			('typo', 'typo:*', 'SELECT id FROM shopp WHERE id = ANY($1)', '1 min'),
			('zone', 'zone:*', 'SELECT id FROM shop WHERE id = ANY($1)', '1 min');
		UPDATE preheat.lists SET time_zone = 'Mars/Olympus' WHERE name = 'zone';
		INSERT INTO preheat.hot_keys (list, id) SELECT 'hangs', generate_series(1, 5000)::text;
		INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', 'seven')`)
	r.Daemon("a", "--query-timeout", "1s")
	r.AwaitShops(6, "old")
	r.Rename("new")
	r.AwaitShops(6, "new")

	r.Await("the reports", func() bool {
		return r.ShardReport("shops", 0).Failing == 2 && strings.Contains(r.ShardReport("hangs", 0).LastError, "timed out")
	})
	shops := r.ShardReport("shops", 0)
	require.Empty(t, shops.Broken)
	require.Len(t, shops.Troubles, 2)
	require.Contains(t, shops.Troubles[0].Cause, "division by zero")
	require.Contains(t, shops.Troubles[1].Cause, "malformed id")
	require.Contains(t, r.ShardReport("typo", 0).Broken, "shopp")
	require.Contains(t, r.ShardReport("zone", 0).Broken, "Mars/Olympus")
}

func TestOneSlowIDIsIsolated(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(20, time.Hour, `query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND pg_sleep(CASE id WHEN 20 THEN 60 ELSE 0 END) IS NOT NULL'`)
	result := r.Run(append(warmShops, "--query-timeout", "500ms")...)
	require.Equal(t, summary{Total: 20, Filled: 19, Failed: 1}, summaryOf(t, result.Stdout))

	require.NoError(t, r.Redis.FlushAll(t.Context()).Err())
	r.Daemon("a", "--query-timeout", "500ms")
	r.AwaitShops(19, "old")
}

func TestOneBadIDCostsNothingElse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare   func(*rig.Rig)
		id, cause string
	}{
		"malformed id": {func(r *rig.Rig) { r.Exec("UPDATE preheat.hot_keys SET id = '2; DROP' WHERE id = '2'") }, "2; DROP", "malformed id"},
		"failing row":  {func(r *rig.Rig) { setQuery(r, rig.ShopQuery+" AND 1 / (id - 2) IS NOT NULL") }, "2", "division by zero"},
		"huge value":   {func(r *rig.Rig) { r.Exec("UPDATE shop SET name = repeat('x', 17 << 20) WHERE id = 2") }, "2", "size limit of 16 MiB"},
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

func TestFunctionThatLostItsTableBreaksTheList(t *testing.T) {
	r := presentShops(t, 3)
	r.Exec("CREATE FUNCTION label() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT label FROM gone); END $$")
	setQuery(r, "SELECT id, label() FROM shop WHERE id = ANY($1)")
	r.Daemon("a")
	r.Await("the verdict", func() bool { return strings.Contains(r.ShardReport("shops", 0).Broken, `"gone" does not exist`) })
}
