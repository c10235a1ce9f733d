package topology

import (
	"maps"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func awaitHolders(r *rig.Rig, shards map[string]int, want map[string]int) {
	r.T.Helper()
	r.Await("the locks to be shared out", func() bool {
		held := map[string]int{}
		for list, count := range shards {
			for shard := range count {
				held[r.LockHolder(list, shard)]++
			}
		}
		return maps.Equal(held, want)
	})
}

func TestReplicasRebalance(t *testing.T) {
	t.Parallel()
	const shops = 90
	r := rig.New(t)
	r.Shops(shops, 3*time.Second, "shards = 3")
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl) SELECT name, name, 'SELECT 1', '1 hour' FROM unnest('{x,y,z}'::text[]) name`)
	all := map[string]int{"shops": 3, "x": 1, "y": 1, "z": 1}
	a := r.Daemon("a")
	awaitHolders(r, all, map[string]int{"a": 6})
	b := r.Daemon("b")
	awaitHolders(r, all, map[string]int{"a": 3, "b": 3})
	r.Daemon("c")
	awaitHolders(r, all, map[string]int{"a": 2, "b": 2, "c": 2})
	awaitHolders(r, map[string]int{"shops": 3}, map[string]int{"a": 1, "b": 1, "c": 1})
	requireRefreshes(r, shops, "three")

	require.NoError(t, a.Signal(syscall.SIGTERM))
	awaitHolders(r, all, map[string]int{"b": 3, "c": 3})
	b.Kill()
	awaitHolders(r, all, map[string]int{"c": 6})
	requireRefreshes(r, shops, "one")
}

func TestShardsSplitAListWithoutOverlap(t *testing.T) {
	t.Parallel()
	const shops = 400
	r := rig.New(t)
	r.LoggedShops(0, rig.NeverDue, "shards = 4")
	r.As("a").Daemon("a", "--tick", "1s")
	r.As("b").Daemon("b", "--tick", "1s")
	awaitHolders(r, map[string]int{"shops": 4}, map[string]int{"a": 2, "b": 2})
	r.Exec(`INSERT INTO shop SELECT id, 'old' FROM generate_series(1, 400) id;
		INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', id::text FROM shop`)
	r.AwaitSettled(shops)

	loader, share := map[int]string{}, map[string]int{}
	for _, load := range r.Loads(time.Time{}) {
		for _, id := range load.IDs {
			if loader[id] == "" {
				loader[id] = load.By
				share[load.By]++
			}
			require.Equal(t, loader[id], load.By, "id %d", id)
		}
	}
	require.InDelta(t, shops/2, share["a"], shops/10)
	require.Equal(t, shops, share["a"]+share["b"])

	r.Exec("UPDATE preheat.lists SET shards = 3")
	r.Await("the fourth shard to go", func() bool { return r.LockHolder("shops", 3) == "" })
	require.NoError(t, r.Redis.Del(t.Context(), rig.ShopKeys(shops)...).Err())
	r.AwaitShops(shops, "old")
}

func TestReplicaThatAloneLostPostgresGivesUpItsLists(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--postgres-url", "--source-url"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(20, 2*time.Second, "shards = 2")
			proxy, shards := rig.Proxy(t, r.PostgresURL), map[string]int{"shops": 2}
			r.Daemon("a", flag, proxy.URL())
			r.Daemon("b")
			awaitHolders(r, shards, map[string]int{"a": 1, "b": 1})

			proxy.Cut()
			awaitHolders(r, shards, map[string]int{"b": 2})
			requireRefreshes(r, 20, "new")
			proxy.Heal()
			awaitHolders(r, shards, map[string]int{"a": 1, "b": 1})
		})
	}
}
