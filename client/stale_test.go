package client_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
)

func TestStaleValueIsServedWhileOneRebuildRuns(t *testing.T) {
	f := newFixture(t)
	caches := []*shopCache{f.open(client.Config{}), f.open(client.Config{})}
	f.put(1, "stale", -time.Second)
	release := f.holdLoads()
	for i := range 200 {
		require.Equal(t, "stale", f.get(caches[i%2], 1).Value.Name)
		f.awaitLoads(1)
	}
	release()
	f.await("the rebuild", func() bool { return f.get(caches[0], 1).State == client.Fresh })
	require.Equal(t, "one", f.stored(1))
	require.Greater(t, f.ttl(1), 59*time.Minute)
	require.Len(t, f.loads(), 1)
}

func TestRebuildKeepsAKeyWithoutTTL(t *testing.T) {
	f := newFixture(t)
	f.put(1, "stale", -time.Second)
	require.NoError(t, f.rdb.Persist(t.Context(), key(1)).Err())
	f.get(f.open(client.Config{}), 1)
	f.await("the rebuild", func() bool { return f.stored(1) == "one" })
	require.EqualValues(t, -1, f.ttl(1))
}

func TestDueKeysAreRebuiltInBatches(t *testing.T) {
	f := newFixture(t)
	cache, ids := f.open(client.Config{MaxRebuilds: 1}), idsUpTo(100)
	for _, id := range ids {
		f.put(id, "stale", -time.Second)
	}
	release := f.holdLoads()
	for _, id := range ids {
		f.get(cache, id)
	}
	release()
	f.await("every rebuild", func() bool { return len(slices.Concat(f.loads()...)) == len(ids) })
	require.LessOrEqual(t, len(f.loads()), 3, "one batch in flight, those that waited, and those that still gathered")
}

func TestFullQueueDropsRebuildsAndBlocksNoReader(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{QueueSize: 3})
	release := f.holdLoads()
	for _, id := range idsUpTo(10) {
		f.put(id, "stale", -time.Second)
		f.commit(id, "new")
		require.Equal(t, client.Stale, f.get(cache, id).State)
	}
	require.EqualValues(t, 7, cache.Stats().Drops)
	release()
	f.await("a later read to ask again", func() bool { return f.get(cache, 10).Value.Name == "new" })
}

func TestMaxStaleTurnsAnOldValueIntoAMiss(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{MaxStale: time.Minute})
	f.put(1, "too old", -61*time.Second)
	f.put(2, "will do", -time.Second)
	require.Equal(t, client.Result[shop]{Value: shop{"one"}, State: client.Fresh}, f.get(cache, 1))
	require.Equal(t, "one", f.stored(1))
	require.Equal(t, "will do", f.get(cache, 2).Value.Name)
}

// A null marker holds no expiry, so its writer stores the same bytes each time.
func TestRebuildLosesToAMarkerThatIsWrittenAgain(t *testing.T) {
	t.Parallel()
	for name, ttl := range map[string]time.Duration{"with a TTL": time.Hour, "without": 0} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ctx, cache := t.Context(), f.open(client.Config{})
			require.NoError(t, f.rdb.Set(ctx, key(1), "null", ttl).Err())
			release := f.holdLoads()
			require.Equal(t, client.NotFound, f.get(cache, 1).State)
			f.awaitLoads(1)

			f.locked(func() { delete(f.rows, 1) })
			require.NoError(t, f.rdb.Set(ctx, key(1), "null", 2*ttl).Err())
			expireAt := f.expireAt(key(1))
			release()
			f.await("the rebuild to end", func() bool { return f.rdb.DBSize(ctx).Val() == 1 })
			require.Equal(t, "null", f.rdb.Get(ctx, key(1)).Val())
			require.Equal(t, expireAt, f.expireAt(key(1)))
		})
	}
}

func TestMarkerWithoutTTLIsLeftWithoutOne(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{Mode: client.EarlySync})
	require.NoError(t, f.rdb.MSet(t.Context(), key(1), "null", key(2), "null").Err())
	f.onLoad(failFor(2))
	_, err := cache.GetMany(t.Context(), []int{1, 2})
	require.ErrorIs(t, err, errDatabase)
	require.Equal(t, []string{"one", ""}, []string{f.stored(1), f.stored(2)})
	require.Equal(t, []time.Duration{-1, -1}, []time.Duration{f.ttl(1), f.ttl(2)})
}
