package core

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestDaemonPicksUpTheRegistry(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Daemon("a")
	r.Shops(3, time.Hour)
	r.AwaitShops(3, "old")

	r.Exec("INSERT INTO shop VALUES (4, 'old'); INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', '4')")
	r.AwaitShops(4, "old")
	r.Exec("INSERT INTO shop VALUES (5, 'old'); UPDATE preheat.lists SET ids_query = 'SELECT max(id) FROM shop;'")
	r.AwaitShops(5, "old")

	r.Del("shop:2")
	r.Set("shop:3", rig.AppEnvelope(3, "stale", time.Now()), -1) // KEEPTTL
	r.AwaitShops(5, "old")

	r.Exec("UPDATE preheat.lists SET paused = true")
	r.Await("the runner to stop", func() bool { return r.ShardReport("shops", 0).Until == 0 })
	r.Exec("DELETE FROM preheat.hot_keys WHERE id = '2'")
	r.Del("shop:1")
	r.Del("shop:2")
	r.Exec("UPDATE preheat.lists SET paused = false")
	r.Await("the refill to settle", func() bool { return r.TTL("shop:1") > time.Minute })
	require.Empty(t, r.Get("shop:2"), "its id was removed")
}

func TestEditStopsBatchesAndMakesKeysDue(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(2, time.Hour, rig.GatedShops)
	r.Set("shop:1", expired(), time.Hour)
	r.Set("shop:2", rig.AppEnvelope(2, "fresh", time.Now().Add(9*time.Hour)), 0)
	gate := r.Gate("preheatd")
	r.Daemon("a")
	gate.Await()

	r.Exec("UPDATE preheat.lists SET query = $1", strings.Replace(rig.ShopQuery, "name", "upper(name) AS name", 1))
	r.AwaitShops(2, "OLD")
	r.Await("the held query to be cancelled", func() bool { return gate.Waiting() == 0 })
	require.EqualValues(t, -1, r.TTL("shop:2"), "the application wrote it without a TTL")
}

func TestEditWhileNoDaemonRunsMakesKeysDue(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(2, 100*time.Hour)
	r.MustRun(warmShops...)
	r.Exec("UPDATE preheat.lists SET format = 'raw', value_column = 'name'")
	r.Daemon("a")
	r.Await("the new format", func() bool { return r.Get("shop:1") == "old" && r.Get("shop:2") == "old" })
}

func TestReloadWaitsForTheIDsQuery(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(3, 1000*time.Hour, "ids_query = 'SELECT id FROM shop'")
	r.Exec("DELETE FROM preheat.hot_keys")
	r.Daemon("a")
	r.AwaitSettled(3)

	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT id FROM shopp', query = replace(query, 'name', 'upper(name) AS name')")
	r.Await("the typo to be reported", func() bool { return r.ShardReport("shops", 0).Broken != "" })
	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT id FROM shop'")
	r.AwaitShops(3, "OLD")
}

func TestHarmfulNewListIsSkipped(t *testing.T) {
	t.Parallel()
	t.Run("no rows", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t)
		r.Shops(150, time.Hour, `query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND false'`)
		stale := expired()
		r.Set("shop:1", stale, time.Hour)
		result := r.Run(warmShops...)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, "finds no row")

		r.Daemon("a")
		r.Await("the verdict", func() bool { return strings.Contains(r.ShardReport("shops", 0).Broken, "finds no row") })
		require.Equal(t, stale, r.Get("shop:1"))
		require.Zero(t, r.Redis.Exists(t.Context(), rig.ShopKeys(150)[1:]...).Val())

		r.Exec("UPDATE preheat.lists SET query = $1", rig.ShopQuery)
		r.AwaitShops(150, "old")
	})
	t.Run("mostly foreign", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t)
		r.Shops(30, time.Hour)
		for _, key := range rig.ShopKeys(20) {
			r.Set(key, `{"id":1}`, 0)
		}
		r.Daemon("a")
		r.Await("the verdict", func() bool { return strings.Contains(r.ShardReport("shops", 0).Broken, "foreign") })
		require.Contains(t, r.Run(warmShops...).Stderr, "20 of 20 sampled live keys are foreign")
		require.Empty(t, r.Get("shop:30"), "a fill in the wrong format would break the readers too")

		r.MustRun(append(warmShops, "--overwrite-foreign")...)
		r.AwaitShops(30, "old")
		r.Await("the list to recover", func() bool { return r.ShardReport("shops", 0).Broken == "" })
	})
}

func TestUnchangedIDsAreNotReadAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(3, 2*time.Second)
	r.Daemon("a", "--tick", "1s")
	r.AwaitShops(3, "old")

	tx := r.Begin("LOCK preheat.hot_keys")
	r.Throughout(3*time.Second, "nobody waits to read hot_keys", func() bool {
		var waiting bool
		require.NoError(t, tx.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'preheat.hot_keys'::regclass AND NOT granted)").Scan(&waiting))
		return !waiting
	})
}
