package topology

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// rollback is a Redis that can lose acknowledged writes.
type rollback struct {
	*rig.Rig
	// mark fixes the state that fail goes back to, for shop:1 at least.
	mark, fail func()
}

func sentinelRollback(t *testing.T) rollback {
	group := rig.Sentinel(t)
	return rollback{
		Rig:  rig.On(t, rig.Database(t), group.URL(), group.Client()),
		mark: func() { group.Nodes[1].CatchUp(group.Nodes[0]); group.Nodes[1].FallBehind() },
		fail: func() { group.Failover() },
	}
}

func clusterRollback(t *testing.T) rollback {
	r, cluster := onCluster(t, 1)
	master := cluster.Owner("shop:1")
	replica := cluster.Nodes[slices.Index(cluster.Nodes, master)+3]
	r.RedisURL = master.URL() // the seed goes too
	return rollback{
		Rig:  r,
		mark: func() { replica.CatchUp(master); replica.FallBehind() },
		fail: func() { cluster.Failover(master); cluster.Client().ReloadState(t.Context()) },
	}
}

func snapshotRollback(t *testing.T) rollback {
	server := rig.Redis(t)
	return rollback{
		Rig:  rig.OnRedis(t, server),
		mark: func() { require.NoError(t, server.Client().Save(t.Context()).Err()) },
		fail: func() { server.Kill(); server.Restart() },
	}
}

// An application commits and SETs every key. Redis forgets the SETs, and holds older values that are not due.
func TestRollbackReloadsEveryKey(t *testing.T) {
	t.Parallel()
	const shops = 60
	for topology, start := range map[string]func(*testing.T) rollback{
		"Sentinel": sentinelRollback, "cluster": clusterRollback, "old snapshot": snapshotRollback,
	} {
		for _, runner := range []string{"stays", "dies", "dies and its record is lost"} {
			t.Run(topology+"/runner "+runner, func(t *testing.T) {
				t.Parallel()
				r := start(t)
				r.Shops(shops, rig.NeverDue)
				r.SetShops(shops, "old")
				if runner == "dies and its record is lost" {
					r.mark()
				}
				first := r.Daemon("a")
				awaitIdle(r.Rig, shops)
				if runner != "stays" {
					r.Daemon("b")
					r.Await("b's heartbeat", func() bool { return r.Redis.HLen(t.Context(), "preheatd:replicas").Val() == 2 })
				}
				if runner != "dies and its record is lost" {
					r.mark()
				}
				r.Rename("new")
				r.SetShops(shops, "new")

				if runner != "stays" {
					first.Kill()
				}
				r.fail()
				r.Await("every key to be reloaded", func() bool {
					return !slices.ContainsFunc(r.Envelopes(rig.ShopKeys(shops)...), func(e rig.Envelope) bool {
						return e.Name() != "new" || e.Version[:4] == "app-"
					})
				})
			})
		}
	}
}

func TestRollbackWhileNoDaemonRuns(t *testing.T) {
	t.Parallel()
	r := snapshotRollback(t)
	r.Shops(3, rig.NeverDue)
	r.SetShops(3, "old")
	first := r.Daemon("a")
	awaitIdle(r.Rig, 3)
	r.mark()
	first.Kill()
	r.Rename("new")
	r.SetShops(3, "new")
	r.fail()
	require.True(t, r.AllNamed(rig.ShopKeys(3), "old"))

	r.Daemon("b")
	r.AwaitShops(3, "new")
}

// The reload loses its swap to a job that read an older row, and must try again.
func TestReloadRetriesALostSwap(t *testing.T) {
	t.Parallel()
	r := snapshotRollback(t)
	r.Shops(1, rig.NeverDue, rig.GatedShops)
	r.SetShops(1, "older")
	r.As("daemon").Daemon("a", "--tick", "1s")
	awaitIdle(r.Rig, 1)
	r.mark()

	daemonGate, warmGate := r.Gate("daemon"), r.Gate("warm")
	warm := r.As("warm").Start(warmShops...)
	warmGate.Await()
	r.Rename("new")
	r.SetShops(1, "new")
	r.fail()
	daemonGate.Await()
	warmGate.Open()
	warm.Succeed()
	require.Equal(t, "old", r.Envelope("shop:1").Name(), "the rollback brought back the version that warm had captured")

	daemonGate.Open()
	r.AwaitShops(1, "new")
}

func TestSentinelIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	group := rig.Sentinel(t)
	r := rig.On(t, rig.Database(t), group.URL(), group.Client())
	r.Shops(1, time.Hour)
	for url, cause := range map[string]string{
		group.Sentinels[0].URL(): "add ?master_name=", group.Nodes[1].URL(): "it is a replica",
	} {
		result := r.Run(append(warmShops, "--redis-url", url)...)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, cause)
	}

	group.Sentinels[0].Kill()
	r.SetShops(1, "stale")
	r.MustRun(append(warmShops, "--redis-url", group.URL()+"&addr="+group.Sentinels[1].Addr())...)
	require.Equal(t, "old", r.Envelope("shop:1").Name())
}
