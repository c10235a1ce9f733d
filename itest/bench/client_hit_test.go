package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

// product is about 220 bytes of JSON.
type product struct {
	ID          int64   `json:"id"`
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Price       float64 `json:"price"`
	Stock       int     `json:"stock"`
	Active      bool    `json:"active"`
	UpdatedAt   int64   `json:"updated_at"`
}

const productDescription = "A sturdy everyday thing, made to last for years and easy to mend when at last it does wear out."

// BenchmarkClientHit compares Get with GET and json.Unmarshal of the bare row.
func BenchmarkClientHit(b *testing.B) { onClientShapes(b, compareGet) }

func compareGet(b *testing.B, rdb redis.UniversalClient, cache *client.Cache[int64, product], keys int64) {
	ctx := b.Context()
	compareReadRates(b, keys, 1, func(ids []int64) error {
		data, err := rdb.Get(ctx, plainKey(ids[0])).Bytes()
		if err != nil {
			return err
		}
		var p product
		return errors.Join(json.Unmarshal(data, &p), wrongProduct(p, ids[0]))
	}, func(ids []int64) error {
		result, err := cache.Get(ctx, ids[0])
		return errors.Join(err, wrongProduct(result.Value, ids[0]))
	})
	require.Zero(b, cache.Stats().Misses)
}

// BenchmarkClientGetMany compares GetMany with MGET and json.Unmarshal of the bare rows.
// On a cluster, a pipeline of GETs stands in for MGET.
func BenchmarkClientGetMany(b *testing.B) { onClientShapes(b, compareGetMany) }

func compareGetMany(b *testing.B, rdb redis.UniversalClient, cache *client.Cache[int64, product], keys int64) {
	ctx := b.Context()
	compareReadRates(b, keys, int(min(100, keys/20)), func(ids []int64) error {
		keys := make([]string, len(ids))
		for i, id := range ids {
			keys[i] = plainKey(id)
		}
		values, err := getAll(ctx, rdb, keys)
		if err != nil {
			return err
		}
		products := make([]product, len(ids))
		for i, value := range values {
			if err := json.Unmarshal([]byte(value), &products[i]); err != nil {
				return err
			}
		}
		return wrongProduct(products[0], ids[0])
	}, func(ids []int64) error {
		results, err := cache.GetMany(ctx, ids)
		return errors.Join(err, wrongProduct(results[0].Value, ids[0]))
	})
	require.Zero(b, cache.Stats().Misses)
}

func getAll(ctx context.Context, rdb redis.UniversalClient, keys []string) ([]string, error) {
	texts := make([]string, len(keys))
	if _, cluster := rdb.(*redis.ClusterClient); !cluster {
		values, err := rdb.MGet(ctx, keys...).Result()
		for i, value := range values {
			texts[i], _ = value.(string)
		}
		return texts, err
	}
	pipe := rdb.Pipeline()
	for _, key := range keys {
		pipe.Get(ctx, key)
	}
	gets, err := pipe.Exec(ctx)
	for i, get := range gets {
		texts[i] = get.(*redis.StringCmd).Val()
	}
	return texts, err
}

func plainKey(id int64) string { return "plain:" + strconv.FormatInt(id, 10) }

func wrongProduct(p product, id int64) error {
	if p.ID != id {
		return fmt.Errorf("read product %d for id %d", p.ID, id)
	}
	return nil
}

func onClientShapes(b *testing.B, compare func(*testing.B, redis.UniversalClient, *client.Cache[int64, product], int64)) {
	dial := func(b *testing.B, address string, cluster bool) redis.UniversalClient {
		rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{address}, IsClusterMode: cluster})
		b.Cleanup(func() { require.NoError(b, rdb.Close()) })
		return rdb
	}
	single := func(b *testing.B) redis.UniversalClient { return dial(b, rig.Redis(b).Addr(), false) }
	for _, shape := range []struct {
		name      string
		keys      int64
		sentences int
		redis     func(*testing.B) redis.UniversalClient
	}{
		{"220B", 10_000, 1, single},
		{"4KiB", 10_000, 42, single},
		{"256KiB", 200, 2750, single},
		{"cluster", 10_000, 1, func(b *testing.B) redis.UniversalClient { return dial(b, rig.Cluster(b, 0).Nodes[0].Addr(), true) }},
		{"1ms", 500, 1, func(b *testing.B) redis.UniversalClient {
			proxy := rig.Proxy(b, rig.Redis(b).URL())
			proxy.SetLatency(time.Millisecond)
			return dial(b, proxy.Addr(), false)
		}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			rdb := shape.redis(b)
			compare(b, rdb, warmProducts(b, rdb, shape.keys, strings.Repeat(productDescription, shape.sentences)), shape.keys)
		})
	}
}

func warmProducts(b *testing.B, rdb redis.UniversalClient, keys int64, description string) *client.Cache[int64, product] {
	cache, err := client.New(rdb, func(context.Context, []int64) (map[int64]product, error) {
		return nil, errors.New("every read should be a hit")
	}, client.Config{KeyPattern: "cache:*", TTL: time.Hour})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, cache.Close()) })

	for id := int64(1); id <= keys; id++ {
		p := product{id, fmt.Sprint("Product ", id), description, float64(id) / 4, int(id % 90), true, time.Now().UnixMilli()}
		data, err := json.Marshal(p)
		require.NoError(b, err)
		require.NoError(b, rdb.Set(b.Context(), plainKey(id), data, time.Hour).Err())
		require.NoError(b, cache.Set(b.Context(), id, p))
	}
	return cache
}

func compareReadRates(b *testing.B, keys int64, batch int, plain, cached func(ids []int64) error) {
	const rounds = 21
	var plainRates, clientRates []float64
	for round := range rounds {
		if round%2 == 0 {
			plainRates = append(plainRates, readRate(b, keys, batch, plain))
		}
		clientRates = append(clientRates, readRate(b, keys, batch, cached))
		if round%2 == 1 {
			plainRates = append(plainRates, readRate(b, keys, batch, plain))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(plainRates), "plain-keys/s")
	b.ReportMetric(median(clientRates), "client-keys/s")
	b.ReportMetric(medianRatio(clientRates, plainRates), "client/plain")
}

// readRate is the keys a second that some readers get through, each as fast as it can.
func readRate(b *testing.B, keys int64, batch int, read func(ids []int64) error) float64 {
	const readers, period = 8, 150 * time.Millisecond
	var done atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for range readers {
		group.Go(func() error {
			ids := make([]int64, batch)
			for time.Since(start) < period {
				for i := range ids {
					ids[i] = 1 + rand.Int64N(keys)
				}
				if err := read(ids); err != nil {
					return err
				}
				done.Add(int64(batch))
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
	return float64(done.Load()) / time.Since(start).Seconds()
}
