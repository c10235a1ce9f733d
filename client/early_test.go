package client_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

// Of the fixture's 100 s TTL, the last 20 s are early.
const early, notYetEarly = 19 * time.Second, 40 * time.Second

func TestEarlySyncTreatsTheLastPartAsAMiss(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{Mode: client.EarlySync})
	f.put(1, "cached", notYetEarly)
	require.Equal(t, "cached", f.get(cache, 1).Value.Name)
	f.put(1, "cached", early)
	require.Equal(t, "one", f.get(cache, 1).Value.Name)
	require.Equal(t, "one", f.stored(1))

	f.onLoad(func(context.Context, []int) error { return errDatabase })
	f.put(1, "last good", early)
	require.Equal(t, "last good", f.get(cache, 1).Value.Name)
	f.put(2, "expired", -time.Second)
	_, err := cache.Get(t.Context(), 2)
	require.ErrorIs(t, err, errDatabase)
}

func TestEarlyAsyncShortensOnlyWhatItsReaderSaw(t *testing.T) {
	t.Parallel()
	for name, race := range map[string]struct {
		meanwhile func(f *fixture, other *shopCache)
		want      string
	}{
		"unchanged": {func(*fixture, *shopCache) {}, "cached"},
		"deleted":   {func(f *fixture, _ *shopCache) { f.rdb.Del(f.t.Context(), key(1)) }, ""},
		"newer":     {func(f *fixture, _ *shopCache) { f.put(1, "newer", time.Minute) }, "newer"},
		"many writes": {func(f *fixture, other *shopCache) {
			for i := range 20 {
				require.NoError(f.t, other.Set(f.t.Context(), 1, shop{fmt.Sprint("write ", i)}))
			}
		}, "write 19"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := rig.Redis(t)
			proxy, f := rig.Proxy(t, server.URL()), fixtureOn(t, server.Client())
			cache := f.openOn(connect(t, proxy.Addr()), client.Config{Mode: client.EarlyAsync})
			f.put(1, "cached", early)
			trap := proxy.HoldRequest("shorten")
			require.Equal(t, "cached", f.get(cache, 1).Value.Name)
			trap.Await()
			for range 50 {
				f.get(cache, 1)
			}

			race.meanwhile(f, f.open(client.Config{}))
			expireAt := f.expireAt(key(1))
			trap.Release()
			f.await("the one task", func() bool { return cache.Stats().Shortened+cache.Stats().Refused == 1 })
			require.Equal(t, race.want, f.stored(1))
			if name == "unchanged" {
				require.InDelta(t, client.Grace/2, f.ttl(1), float64(client.Grace/2))
			} else {
				require.Equal(t, expireAt, f.expireAt(key(1)))
			}
			require.Empty(t, f.loads())
		})
	}
}

func TestSetCancelsAWaitingShortening(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	proxy, f := rig.Proxy(t, server.URL()), fixtureOn(t, server.Client())
	cache := f.openOn(connect(t, proxy.Addr()), client.Config{Mode: client.EarlyAsync, MaxRebuilds: 1})
	for _, id := range idsUpTo(3) {
		f.put(id, "cached", early)
	}
	trap := proxy.HoldRequest("shorten")
	f.get(cache, 1)
	trap.Await() // the only worker is busy, so the next two wait
	f.get(cache, 2)
	f.get(cache, 3)
	require.NoError(t, cache.Set(t.Context(), 2, shop{"set"}))
	trap.Release()
	f.await("the other tasks", func() bool { return cache.Stats().Shortened == 2 })
	require.Zero(t, cache.Stats().Refused, "the task never reached Redis")
	require.Greater(t, f.ttl(2), 59*time.Minute)
}

func TestConstantlyReadKeyStillExpires(t *testing.T) {
	f := newFixture(t)
	config := client.Config{TTL: time.Hour, Mode: client.EarlyAsync}
	caches := []*shopCache{f.open(config), f.open(config)}
	f.put(1, "cached", 10*time.Minute)
	f.await("the miss after the grace", func() bool {
		return f.get(caches[0], 1).Value.Name == "one" && f.get(caches[1], 1).Value.Name == "one"
	})
	require.Len(t, f.loads(), 1)
}
