package client_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

var errDatabase = errors.New("the database is down")

func TestBrokenLoaderKeepsTheLastValueAndBacksOff(t *testing.T) {
	t.Parallel()
	for want, breakLoader := range map[string]func(context.Context, []int) error{
		"is down":           func(context.Context, []int) error { return errDatabase },
		"panicked: boom":    func(context.Context, []int) error { panic("boom") },
		"its goroutine":     func(context.Context, []int) error { runtime.Goexit(); return nil },
		"deadline exceeded": func(ctx context.Context, _ []int) error { <-ctx.Done(); return nil },
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			cache := f.open(client.Config{LoadTimeout: 200 * time.Millisecond})
			f.put(1, "last good", -time.Second)
			f.onLoad(breakLoader)
			start := time.Now()
			f.await("three attempts", func() bool {
				require.Equal(t, "last good", f.get(cache, 1).Value.Name)
				return len(f.reported()) >= 3
			})
			require.Greater(t, time.Since(start), 300*time.Millisecond, "the two shortest pauses")
			require.ErrorContains(t, f.reported()[0], want)

			result, err := cache.Get(t.Context(), 2)
			require.ErrorContains(t, err, want)
			require.Equal(t, client.Failed, result.State)
			require.Empty(t, f.stored(2))

			f.onLoad(nil)
			f.await("recovery", func() bool { return f.get(cache, 1).Value.Name == "one" })
		})
	}
}

func TestFailedMissBacksOff(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{})
	f.onLoad(func(context.Context, []int) error { return errDatabase })
	start := time.Now()
	for range 200 {
		_, err := cache.Get(t.Context(), 1)
		require.ErrorIs(t, err, errDatabase)
	}
	require.LessOrEqual(t, len(f.loads()), 1+int(time.Since(start)/(100*time.Millisecond)))
}

func TestFailedSettleIsTriedAgain(t *testing.T) {
	f := newFixture(t)
	f.get(f.open(client.Config{}), 1)
	f.onLoad(func(context.Context, []int) error { return errDatabase })
	f.awaitLoads(2)
	f.onLoad(nil)
	f.await("the fill to settle", func() bool { return f.ttl(1) > time.Minute })
}

func TestLoaderThatIgnoresItsContextStillCounts(t *testing.T) {
	f := newFixture(t)
	cache, err := client.New(f.rdb, f.load, client.Config{
		KeyPattern: "shop:*", TTL: time.Minute, MaxLoads: 2, LoadTimeout: 200 * time.Millisecond, OnError: func(error) {},
	})
	require.NoError(t, err)
	unstuck := make(chan struct{})
	defer close(unstuck)
	f.onLoad(func(context.Context, []int) error { <-unstuck; return nil })
	for _, id := range idsUpTo(4) {
		_, err := cache.Get(t.Context(), id)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	require.Len(t, f.loads(), 2)
	require.ErrorContains(t, cache.Close(), "still running")
}

func failFor(bad ...int) func(context.Context, []int) error {
	return func(_ context.Context, ids []int) error {
		if slices.ContainsFunc(ids, func(id int) bool { return slices.Contains(bad, id) }) {
			return errDatabase
		}
		return nil
	}
}

func TestBadIDHarmsNoOther(t *testing.T) {
	f := newFixture(t)
	f.onLoad(failFor(13))
	results, err := f.open(client.Config{}).GetMany(t.Context(), idsUpTo(64))
	require.ErrorIs(t, err, errDatabase)
	for i, result := range results {
		require.Equal(t, i+1 == 13, result.State == client.Failed, "id %d", i+1)
	}
}

func TestFailingSourceCostsABatchThreeCalls(t *testing.T) {
	f := newFixture(t)
	f.onLoad(failFor(idsUpTo(64)...))
	_, err := f.open(client.Config{}).GetMany(t.Context(), idsUpTo(64))
	require.ErrorIs(t, err, errDatabase)
	require.Len(t, f.loads(), 3)
}

func TestBadIDsFailNoOtherCaller(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{MaxLoads: 1})
	release := f.holdLoads()
	first := startGet(t.Context(), cache, 100)
	f.awaitLoads(1)
	f.onLoad(failFor(3, 4))
	var gets []pending
	for i, id := range []int{1, 3, 2, 4} {
		gets = append(gets, startGet(t.Context(), cache, id))
		f.awaitMisses(cache, uint64(i+2))
	}
	release()
	require.Equal(t, []string{"", "one", "two"}, []string{first.name(t), gets[0].name(t), gets[2].name(t)})
	for _, bad := range []pending{gets[1], gets[3]} {
		_, err := bad()
		require.ErrorIs(t, err, errDatabase)
	}
}

func TestWithRedisDownLoadsAreCoalescedAndCapped(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	proxy := rig.Proxy(t, server.URL())
	rdb := redis.NewClient(&redis.Options{Addr: proxy.Addr(), MaxRetries: -1})
	t.Cleanup(func() { require.NoError(t, rdb.Close()) })
	f := fixtureOn(t, server.Client())
	cache := f.openOn(rdb, client.Config{MaxLoads: 2, LoadTimeout: time.Minute})
	proxy.Cut()

	release := f.holdLoads()
	var gets []pending
	for i := range 200 {
		f.commit(i%20, "row")
		gets = append(gets, startGet(t.Context(), cache, i%20))
	}
	f.awaitMisses(cache, 200)
	f.await("every caller to report the outage", func() bool { return len(f.reported()) == 200 })
	f.awaitLoads(2)
	require.Len(t, f.loads(), 2)
	release()
	for _, get := range gets {
		require.Equal(t, "row", get.name(t))
	}
	require.Less(t, len(slices.Concat(f.loads()...)), 40, "about one load for each of 20 ids")
	require.Error(t, cache.Invalidate(t.Context(), 1))

	proxy.Heal()
	f.await("caching to resume", func() bool { return f.get(cache, 1).Found() && f.stored(1) == "row" })
}

func TestFullRedisStillServes(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{})
	f.put(1, "stale", -time.Second)
	require.NoError(t, f.rdb.ConfigSet(t.Context(), "maxmemory", "1").Err())
	require.Equal(t, "two", f.get(cache, 2).Value.Name)
	f.await("two failed rebuilds", func() bool { return f.get(cache, 1).State == client.Stale && len(f.reported()) >= 3 })
	require.Equal(t, [][]int{{2}}, f.loads(), "no rebuild loads what it cannot store")
}

// Not parallel: it counts the process's goroutines.
func TestCloseLeaksNothing(t *testing.T) {
	f := fixtureOn(t, connect(t, rig.Redis(t).Addr()))
	f.put(2, "stale", -time.Second)
	others := goleak.IgnoreCurrent()
	cache := f.open(client.Config{MaxLoads: 1, LoadTimeout: time.Minute})
	f.get(cache, 5) // leaves a fill to settle
	var running atomic.Int32
	f.onLoad(func(ctx context.Context, _ []int) error {
		running.Add(1)
		defer running.Add(-1)
		<-ctx.Done()
		return ctx.Err()
	})
	f.get(cache, 2)
	loading := startGet(t.Context(), cache, 1)
	f.await("a miss and a rebuild", func() bool { return running.Load() >= 2 })
	queued := startGet(t.Context(), cache, 3)
	f.awaitMisses(cache, 3)

	require.NoError(t, cache.Close())
	require.Zero(t, running.Load())
	for _, get := range []pending{loading, queued, startGet(t.Context(), cache, 2)} {
		_, err := get()
		require.ErrorIs(t, err, client.ErrClosed)
	}
	require.ErrorIs(t, cache.Set(t.Context(), 1, shop{}), client.ErrClosed)
	require.ErrorIs(t, cache.Invalidate(t.Context(), 1), client.ErrClosed)
	require.Empty(t, f.rdb.Keys(t.Context(), "preheatd:*").Val(), "leases are released")
	require.Empty(t, f.reported())
	goleak.VerifyNone(t, others)
}
