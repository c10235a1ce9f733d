package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/testbed"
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

const (
	hitKeys            = 10_000
	productDescription = "A sturdy everyday thing, made to last for years and easy to mend when at last it does wear out."
)

// BenchmarkClientHit compares Get with GET and json.Unmarshal of the bare row.
func BenchmarkClientHit(b *testing.B) {
	rdb, cache := warmProducts(b)
	ctx := b.Context()
	compareReadRates(b, 1, func(ids []int64) error {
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
func BenchmarkClientGetMany(b *testing.B) {
	rdb, cache := warmProducts(b)
	ctx := b.Context()
	compareReadRates(b, 100, func(ids []int64) error {
		keys := make([]string, len(ids))
		for i, id := range ids {
			keys[i] = plainKey(id)
		}
		values, err := rdb.MGet(ctx, keys...).Result()
		if err != nil {
			return err
		}
		products := make([]product, len(ids))
		for i, value := range values {
			text, _ := value.(string)
			if err := json.Unmarshal([]byte(text), &products[i]); err != nil {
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

func plainKey(id int64) string { return "plain:" + strconv.FormatInt(id, 10) }

func wrongProduct(p product, id int64) error {
	if p.ID != id {
		return fmt.Errorf("read product %d for id %d", p.ID, id)
	}
	return nil
}

func warmProducts(b *testing.B) (*redis.Client, *client.Cache[int64, product]) {
	rdb := redis.NewClient(&redis.Options{Addr: testbed.Redis(b).Addr()})
	b.Cleanup(func() { require.NoError(b, rdb.Close()) })
	cache, err := client.New(rdb, func(context.Context, []int64) (map[int64]product, error) {
		return nil, errors.New("every read should be a hit")
	}, client.Config{KeyPattern: "cache:*", TTL: time.Hour})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, cache.Close()) })

	for id := int64(1); id <= hitKeys; id++ {
		p := product{id, fmt.Sprint("Product ", id), productDescription, float64(id) / 4, int(id % 90), true, time.Now().UnixMilli()}
		data, err := json.Marshal(p)
		require.NoError(b, err)
		require.NoError(b, rdb.Set(b.Context(), plainKey(id), data, time.Hour).Err())
		require.NoError(b, cache.Set(b.Context(), id, p))
	}
	return rdb, cache
}

func compareReadRates(b *testing.B, batch int, plain, cached func(ids []int64) error) {
	const rounds = 41
	var plainRates, clientRates []float64
	for round := range rounds {
		if round%2 == 0 {
			plainRates = append(plainRates, readRate(b, batch, plain))
		}
		clientRates = append(clientRates, readRate(b, batch, cached))
		if round%2 == 1 {
			plainRates = append(plainRates, readRate(b, batch, plain))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(plainRates), "plain-keys/s")
	b.ReportMetric(median(clientRates), "client-keys/s")
	b.ReportMetric(medianRatio(clientRates, plainRates), "client/plain")
}

// readRate is the keys a second that some readers get through, each as fast as it can.
func readRate(b *testing.B, batch int, read func(ids []int64) error) float64 {
	const readers, period = 8, 150 * time.Millisecond
	var keys atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for range readers {
		group.Go(func() error {
			ids := make([]int64, batch)
			for time.Since(start) < period {
				for i := range ids {
					ids[i] = 1 + rand.Int64N(hitKeys)
				}
				if err := read(ids); err != nil {
					return err
				}
				keys.Add(int64(batch))
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
	return float64(keys.Load()) / time.Since(start).Seconds()
}
