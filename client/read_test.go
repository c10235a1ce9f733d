package client_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestGetTellsFreshStaleAndNotFound(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{})
	f.put(1, "fresh", 70*time.Second)
	f.put(2, "stale", -20*time.Second)

	fresh, stale, missing := f.get(cache, 1), f.get(cache, 2), f.get(cache, 3)
	require.Equal(t, []client.State{client.Fresh, client.Stale, client.NotFound}, []client.State{fresh.State, stale.State, missing.State})
	require.Equal(t, []shop{{"fresh"}, {"stale"}, {}}, []shop{fresh.Value, stale.Value, missing.Value})
	require.Equal(t, []bool{true, true, false}, []bool{fresh.Found(), stale.Found(), missing.Found()})
	require.InDelta(t, 30, fresh.Age.Seconds(), 5)
	require.InDelta(t, 120, stale.Age.Seconds(), 5)
	stats := cache.Stats()
	require.Equal(t, []uint64{1, 1, 1}, []uint64{stats.Hits, stats.StaleHits, stats.Misses})
}

func TestHitIsOneCommand(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{})
	f.put(1, "one", time.Minute)
	f.put(2, "two", time.Minute)
	f.get(cache, 1)
	ctx := t.Context()
	require.NoError(t, f.rdb.ConfigResetStat(ctx).Err())

	f.get(cache, 1)
	_, err := cache.GetMany(ctx, []int{1, 2})
	require.NoError(t, err)
	require.Contains(t, f.rdb.Info(ctx, "stats").Val(), "total_commands_processed:3\r", "the reset, a GET and an MGET")
}

func TestMissingRowIsCachedBriefly(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{NotFoundTTL: time.Second})
	require.Equal(t, client.NotFound, f.get(cache, 3).State)
	require.Equal(t, client.NotFound, f.get(f.open(client.Config{}), 3).State)
	require.Len(t, f.loads(), 1)
	require.Contains(t, f.rdb.Get(t.Context(), key(3)).Val(), `"data":null`)

	f.await("a short Redis TTL", func() bool { return f.ttl(3) <= 2*time.Second })
	f.commit(3, "three")
	f.await("the new row", func() bool { return f.get(cache, 3).Value.Name == "three" })
}

func TestGetManyLoadsOnlyTheMissesInBatches(t *testing.T) {
	t.Parallel()
	for name, connectTo := range map[string]func(*testing.T) redis.UniversalClient{
		"single":  func(t *testing.T) redis.UniversalClient { return connect(t, rig.Redis(t).Addr()) },
		"cluster": func(t *testing.T) redis.UniversalClient { return connectCluster(t, rig.Cluster(t, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := fixtureOn(t, connectTo(t))
			cache := f.open(client.Config{BatchSize: 50})
			for id := 1; id <= 100; id++ {
				f.commit(id, fmt.Sprint("row ", id))
			}
			f.put(1, "row 1", time.Minute)
			ids := append(idsUpTo(101), 7, 7)

			for range 2 {
				results, err := cache.GetMany(t.Context(), ids)
				require.NoError(t, err)
				require.Len(t, results, len(ids))
				for i, id := range ids {
					if id == 101 {
						require.Equal(t, client.NotFound, results[i].State)
					} else {
						require.Equal(t, fmt.Sprint("row ", id), results[i].Value.Name)
					}
				}
			}
			require.EqualValues(t, 102, cache.Stats().Misses, "the second call only hits")
			require.ElementsMatch(t, idsUpTo(101)[1:], slices.Concat(f.loads()[:2]...))
			require.Empty(t, f.reported())
		})
	}
}

func TestClusterTakesAnyBraces(t *testing.T) {
	t.Parallel()
	rdb := connectCluster(t, rig.Cluster(t, 0))
	ids := []string{"1", "{", "}", "{}", "{a}", "}{", ""}
	for _, pattern := range []string{"a:*", "b:{*}:c", "d:{}:*"} {
		cache, err := client.New(rdb, func(_ context.Context, ids []string) (map[string]string, error) {
			rows := map[string]string{}
			for _, id := range ids {
				rows[id] = "row " + id
			}
			return rows, nil
		}, client.Config{KeyPattern: pattern, TTL: time.Minute, OnError: func(err error) { t.Error(err) }})
		require.NoError(t, err)
		for range 2 {
			results, err := cache.GetMany(t.Context(), ids)
			require.NoError(t, err)
			require.Equal(t, "row {}", results[3].Value)
		}
		require.EqualValues(t, len(ids), cache.Stats().Hits, pattern)
		require.NoError(t, cache.Invalidate(t.Context(), ids...))
		require.NoError(t, cache.Close())
	}
}
