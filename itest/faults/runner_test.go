package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// The runner has read the old row. In the second case its swap has already
// left, so that nothing but the comparison in Redis can stop it.
func TestFrozenRunnerWakesBesideItsSuccessor(t *testing.T) {
	t.Parallel()
	for _, moment := range []string{"before its swap", "with its swap on the way"} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(1, rig.NeverDue, rig.GatedShops)
			r.Set(key, due(), 0)
			r.MustRun("warm", "--list", "shops") // Redis now has the script
			r.Set(key, due(), 0)
			proxy, gate := rig.Proxy(t, r.RedisURL), r.Gate("frozen")
			frozen := r.As("frozen").Daemon("frozen", "--redis-url", proxy.URL(), "--tick", "500ms")
			gate.Await()
			held := proxy.HoldRequest(swap)
			if moment == "with its swap on the way" {
				gate.Open()
				held.Await()
				require.NoError(t, frozen.Signal(syscall.SIGSTOP))
			} else {
				require.NoError(t, frozen.Signal(syscall.SIGSTOP))
				gate.Open()
			}

			r.Rename("new")
			r.Daemon("successor", "--tick", "1s")
			r.AwaitShops(1, "new")
			written := r.Get(key)
			held.Release()
			require.NoError(t, frozen.Signal(syscall.SIGCONT))
			frozen.AwaitLog("no longer running a list")
			r.Throughout(time.Second, "the successor's value stays", func() bool { return r.Get(key) == written })
			require.Equal(t, "successor", r.LockHolder("shops", 0))
		})
	}
}

func TestLostReplyIsNotResent(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, rig.NeverDue, rig.GatedShops)
	r.Set(key, due(), 0)
	r.MustRun("warm", "--list", "shops") // Redis now has the script
	r.Del(key)
	reply := r.Proxied(&r.RedisURL).HoldReply(fill)
	r.Daemon("a")
	reply.Await()
	require.Equal(t, "old", r.Envelope(key).Name())

	r.Rename("new")
	r.Del(key)
	gate := r.Gate("preheatd")
	reply.Drop()
	gate.Await()
	require.Empty(t, r.Get(key), "a second copy of the fill would undo the delete")
	gate.Open()
	r.AwaitShops(1, "new")
}

func TestPodsWithWrongClocks(t *testing.T) {
	t.Parallel()
	for name, redisAhead := range map[string]time.Duration{"an hour behind": time.Hour, "an hour ahead": -time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const shops, ttl, watched = 40, 5 * time.Second, 6 * time.Second
			server := rig.RedisAhead(t, redisAhead)
			r := rig.OnRedis(t, server)
			redisNow := func() time.Time { return r.Redis.Time(t.Context()).Val() }
			require.WithinDuration(t, time.Now().Add(redisAhead), redisNow(), time.Minute)
			r.LoggedShops(shops, ttl, "shards = 2", "refresh_ahead = '2 s'", "max_keys_per_second = 200")
			r.Daemon("a", "--tick", "1s")
			r.Daemon("b", "--tick", "1s")
			shared := func() bool {
				first, second := r.LockHolder("shops", 0), r.LockHolder("shops", 1)
				return first != "" && second != "" && first != second
			}
			r.Await("a shard each", shared)
			r.AwaitSettled(shops)

			began := time.Now()
			r.Throughout(watched, "each keeps its shard", func() bool {
				before := redisNow()
				values := r.Envelopes(rig.ShopKeys(shops)...)
				latest := redisNow().Add(ttl)
				for _, value := range values {
					require.WithinRange(t, time.UnixMilli(value.ExpireTime), before, latest)
				}
				return shared()
			})
			require.LessOrEqual(t, rig.Loaded(r.Loads(began)), 4*shops, "a refresh about every 3 s")
		})
	}
}
