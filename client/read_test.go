package client_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/testbed"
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
		"single":  func(t *testing.T) redis.UniversalClient { return connect(t, testbed.Redis(t).Addr()) },
		"cluster": func(t *testing.T) redis.UniversalClient { return connectCluster(t, testbed.Cluster(t, 0)) },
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
	rdb := connectCluster(t, testbed.Cluster(t, 0))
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

func TestForeignValueIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	ctx, cache := t.Context(), f.open(client.Config{})
	undecodable := `{"version":"1","expireTime":1,"data":{"name":7}}`
	f.commit(3, "three")
	require.NoError(t, f.rdb.Set(ctx, key(1), "\xac\xed\x00\x05", 0).Err())
	require.NoError(t, f.rdb.HSet(ctx, key(2), "name", "hash").Err())
	require.NoError(t, f.rdb.Set(ctx, key(3), undecodable, 0).Err())

	results, err := cache.GetMany(ctx, []int{1, 2, 3})
	require.NoError(t, err)
	for i, name := range []string{"one", "two", "three"} {
		require.Equal(t, name, results[i].Value.Name)
		require.Equal(t, name, f.get(cache, i+1).Value.Name)
	}
	require.Equal(t, "\xac\xed\x00\x05", f.rdb.Get(ctx, key(1)).Val())
	require.Equal(t, "hash", f.rdb.HGet(ctx, key(2), "name").Val())
	require.Equal(t, undecodable, f.rdb.Get(ctx, key(3)).Val())
	require.EqualValues(t, 3, f.rdb.DBSize(ctx).Val(), "no lease is left")
	require.Len(t, f.reported(), 6)
	for _, err := range f.reported() {
		require.ErrorIs(t, err, client.ErrForeign)
	}
}

func TestFormats(t *testing.T) {
	t.Parallel()
	for _, format := range []struct{ name, zone, holds string }{
		{"raw", "", `^\{"name":"one"\}$`},
		{`{"body":"$data","until":"$expiry seconds persistent"}`, "", `^\{"body":\{"name":"one"\},"until":\d{10}\}$`},
		{"hutool", "Asia/Shanghai", `^\{"data":\{"name":"one"\},"expireTime":\d+\}$`},
	} {
		t.Run(format.name, func(t *testing.T) {
			f := newFixture(t)
			config := client.Config{Format: format.name, TimeZone: format.zone}
			first, second := f.open(config), f.open(config)
			for _, cache := range []*shopCache{first, second} {
				result := f.get(cache, 1)
				require.Equal(t, client.Fresh, result.State)
				require.Equal(t, "one", result.Value.Name)
				require.Less(t, result.Age, patience)
				require.Equal(t, client.NotFound, f.get(cache, 3).State)
			}
			require.Equal(t, [][]int{{1}, {3}}, f.loads())
			require.Regexp(t, format.holds, f.rdb.Get(t.Context(), key(1)).Val())
			require.Equal(t, format.name == "raw", f.rdb.Exists(t.Context(), key(3)).Val() == 0, "a missing row is an absent key in raw alone")

			f.await("the settled TTL", func() bool {
				if format.name == "raw" {
					return f.ttl(1) > 90*time.Second && f.ttl(1) <= 100*time.Second
				}
				return f.ttl(1) == -1
			})
		})
	}
}

func TestRawNullIsAMissingRow(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.rdb.Set(t.Context(), key(1), "null", time.Minute).Err())
	require.Equal(t, client.NotFound, f.get(f.open(client.Config{Format: "raw"}), 1).State)
}

func TestRawTextIsStoredAsItIs(t *testing.T) {
	f := newFixture(t)
	cache, err := client.New(f.rdb, func(context.Context, []string) (map[string]string, error) {
		return map[string]string{"": `say "hi"`}, nil
	}, client.Config{KeyPattern: "banner", TTL: time.Minute, Format: "raw"})
	require.NoError(t, err)
	defer func() { require.NoError(t, cache.Close()) }()

	for _, text := range []string{`say "hi"`, "", "null"} {
		if text != `say "hi"` {
			require.NoError(t, cache.Set(t.Context(), "", text))
		}
		result, err := cache.Get(t.Context(), "")
		require.NoError(t, err)
		require.Equal(t, client.Fresh, result.State)
		require.Equal(t, text, result.Value)
		require.Equal(t, text, f.rdb.Get(t.Context(), "banner").Val())
	}
	_, err = cache.Get(t.Context(), "7")
	require.ErrorContains(t, err, "has no * to stand for id 7")
}

type tagID uint32

func (tagID) String() string { return "not for keys" }

func TestEmptyListIsARowAndBadValueHarmsNoOther(t *testing.T) {
	f := newFixture(t)
	var zero float64
	var failures atomic.Int32
	cache, err := client.New(f.rdb, func(context.Context, []tagID) (map[tagID][]float64, error) {
		return map[tagID][]float64{1: nil, 2: {1 / zero}}, nil
	}, client.Config{KeyPattern: "tags:*", TTL: time.Minute, OnError: func(error) { failures.Add(1) }})
	require.NoError(t, err)
	defer func() { require.NoError(t, cache.Close()) }()

	results, err := cache.GetMany(t.Context(), []tagID{1, 2})
	require.ErrorContains(t, err, `get "tags:2": encode the value`)
	require.Equal(t, []client.State{client.Fresh, client.Failed}, []client.State{results[0].State, results[1].State})
	require.Equal(t, []string{"tags:1"}, f.rdb.Keys(t.Context(), "*").Val())
	require.EqualValues(t, 1, failures.Load())
}

func TestNewNamesTheWrongSetting(t *testing.T) {
	rdb := connect(t, testbed.Redis(t).Addr())
	for want, edit := range map[string]func(*client.Config){
		"KeyPattern":     func(c *client.Config) { c.KeyPattern = "a:*:*" },
		"TTL is 60ns":    func(c *client.Config) { c.TTL = 60 },
		"NotFoundTTL":    func(c *client.Config) { c.NotFoundTTL = 5 },
		"1.5 × TTL":      func(c *client.Config) { c.HardTTL = time.Minute },
		"no expiry":      func(c *client.Config) { c.HardTTL, c.Format = time.Hour, "raw" },
		"Format":         func(c *client.Config) { c.Format = "xml" },
		"Mode 9":         func(c *client.Config) { c.Mode = 9 },
		"MaxStale":       func(c *client.Config) { c.Mode, c.MaxStale = client.EarlySync, time.Second },
		"neither":        func(c *client.Config) { c.EarlyThreshold = 0.5 },
		"between 0 and":  func(c *client.Config) { c.Mode, c.EarlyThreshold = client.EarlyAsync, 20 },
		"LoadTimeout":    func(c *client.Config) { c.LoadTimeout = -1 },
		"QueueSize must": func(c *client.Config) { c.QueueSize = -1 },
	} {
		config := client.Config{KeyPattern: "shop:*", TTL: time.Minute}
		edit(&config)
		_, err := client.New(rdb, fixtureOn(t, rdb).load, config)
		require.ErrorContains(t, err, want)
	}
}
