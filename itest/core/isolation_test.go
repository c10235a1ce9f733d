package core

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/testbed"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestQueryThatFailsForEveryRowIsNoStampede(t *testing.T) {
	t.Parallel()
	server := testbed.Postgres(t)
	redis := testbed.Redis(t)
	r := rig.On(t, server.URL(), redis.URL(), redis.Client())
	r.Shops(1000, time.Hour, "query = 'SELECT id, name::int FROM shop WHERE id = ANY($1)'")
	r.Daemon("a")
	r.Await("the verdict", func() bool { return strings.Contains(reportOf(r, "shops").Broken, "invalid input syntax") })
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

	tx, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = tx.Rollback(t.Context()) }()
	_, err = tx.Exec(t.Context(), "LOCK locked")
	require.NoError(t, err)
	r.Await("the others to be stuck", func() bool {
		return reportOf(r, "1").Overdue > 0 && reportOf(r, "2").Overdue > 0 && reportOf(r, "3").Overdue > 0
	})
	r.Exec(rename, "new")
	r.AwaitShops(20, "new")
}

func TestReloadWaitsForTheIDsQuery(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(3, 1000*time.Hour, "ids_query = 'SELECT id FROM shop'")
	r.Exec("DELETE FROM preheat.hot_keys")
	r.Daemon("a")
	r.AwaitSettled(3)

	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT id FROM shopp', query = replace(query, 'name', 'upper(name) AS name')")
	r.Await("the typo to be reported", func() bool { return reportOf(r, "shops").Broken != "" })
	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT id FROM shop'")
	r.AwaitShops(3, "OLD")
}
