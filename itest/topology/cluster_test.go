package topology

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func onCluster(t *testing.T, replicas int, args ...string) (*rig.Rig, *rig.RedisCluster) {
	cluster := rig.Cluster(t, replicas, args...)
	return rig.On(t, rig.Database(t), cluster.URL(), cluster.Client()), cluster
}

func TestClusterFromOneSeed(t *testing.T) {
	t.Parallel()
	const shops = 120
	r, cluster := onCluster(t, 0)
	r.Shops(shops, 3*time.Second)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES
			('tagged', 'user:{*}:shop', '` + rig.ShopQuery + `', '1 hour'), ('one slot', '{all}:*', '` + rig.ShopQuery + `', '1 hour');
		INSERT INTO preheat.hot_keys (list, id) SELECT list, id::text FROM shop, unnest('{tagged,one slot}'::text[]) list`)
	r.Daemon("a")
	r.AwaitShops(shops, "old")
	for _, pattern := range []string{"user:{%d}:shop", "{all}:%d"} {
		var keys []string
		for id := range shops {
			keys = append(keys, fmt.Sprintf(pattern, id+1))
		}
		r.Await(pattern, func() bool { return r.AllNamed(keys, "old") })
	}

	for _, node := range cluster.Nodes {
		require.NoError(t, node.Client().ScriptFlush(t.Context()).Err())
	}
	requireRefreshes(r, shops, "after SCRIPT FLUSH")

	var finishes []func()
	for _, key := range []string{"shop:1", "shop:2", "preheatd:lock:shops:0"} {
		to := cluster.Nodes[(slices.Index(cluster.Nodes, cluster.Owner(key))+1)%3]
		finishes = append(finishes, cluster.BeginMove(cluster.Slot(key), to))
	}
	requireRefreshes(r, shops, "while slots move")
	r.Del("shop:2")
	r.AwaitShops(shops, "while slots move")
	for _, finish := range finishes {
		finish()
	}
	requireRefreshes(r, shops, "after slots moved")
	r.MustRun(warmShops...)
}

func TestFlushedNodeIsRefilledAlone(t *testing.T) {
	t.Parallel()
	const shops = 1200
	r, cluster := onCluster(t, 0)
	r.LoggedShops(shops, rig.NeverDue)
	r.SetShops(shops, "old")
	r.Daemon("a")
	awaitIdle(r, shops)

	node := cluster.Owner("shop:1")
	lost := len(node.Client().Keys(t.Context(), "shop:*").Val())
	require.NoError(t, node.Client().FlushAll(t.Context()).Err())
	r.Await("the refill to settle", func() bool { return r.TTL("shop:1") > time.Minute })
	r.AwaitShops(shops, "old")
	awaitIdle(r, shops)
	require.InDelta(t, 2*lost, rig.Loaded(r.Loads(time.Time{})), float64(lost)/10, "a fill and a settle for each lost key")
}

func TestSwapIsNotResentOnACluster(t *testing.T) {
	t.Parallel()
	r, cluster := onCluster(t, 0)
	r.Shops(1, time.Hour, rig.GatedShops)
	proxy := cluster.Proxy(cluster.Owner("shop:1"))
	r.SetShops(1, "old")
	r.MustRun(warmShops...) // the node now has the script
	r.Del("shop:1")

	reply := proxy.HoldReply("\r\nfill\r\n")
	warm := r.Start(warmShops...)
	reply.Await()
	require.Equal(t, "old", r.Envelope("shop:1").Name())
	r.Rename("new")
	r.Del("shop:1")
	gate := r.Gate("preheatd")
	reply.Drop()
	gate.Await()
	require.Empty(t, r.Get("shop:1"), "a second copy of the fill would undo the delete")

	gate.Open()
	warm.Succeed()
	require.Equal(t, "new", r.Envelope("shop:1").Name())
}

// The node that goes has the list's lock on it.
func TestDeadNodeStopsOnlyItsOwnKeys(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "silent": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const shops, ttl = 150, 4 * time.Second
			r, cluster := onCluster(t, 0, "--cluster-require-full-coverage", "no")
			r.Shops(shops, ttl, "max_keys_per_second = 500", "refresh_ahead = '2 s'")
			dead := cluster.Owner("preheatd:lock:shops:0")
			alive := cluster.Nodes[(slices.Index(cluster.Nodes, dead)+1)%3]
			keys := keysWhere(shops, func(key string) bool { return cluster.Owner(key) == alive })
			r.Daemon("a")
			r.Daemon("b")
			r.AwaitShops(shops, "old")

			require.NoError(t, dead.Signal(signal))
			r.Await("the cluster to give the node up", func() bool {
				return !containsLine(alive.Client().ClusterInfo(t.Context()).Val(), "cluster_slots_fail:0")
			})
			node := *r
			node.Redis = alive.Client()
			for _, name := range []string{"first", "second"} {
				r.Rename(name)
				r.Await("keys on a live node to be refreshed", func() bool { return node.AllNamed(keys, name) })
			}
			r.Throughout(ttl, "no key on a live node expires", func() bool { return allFresh(&node, keys) })

			dead.Kill()
			dead.Restart()
			cluster.AwaitHealthy()
			requireRefreshes(r, shops, "whole again")
			r.Await("the lock to be back", func() bool { return r.LockHolder("shops", 0) != "" })
		})
	}
}

func containsLine(text, line string) bool { return slices.Contains(strings.Fields(text), line) }

func allFresh(r *rig.Rig, keys []string) bool {
	now := time.Now().UnixMilli()
	return !slices.ContainsFunc(r.Envelopes(keys...), func(e rig.Envelope) bool { return e.ExpireTime <= now })
}
