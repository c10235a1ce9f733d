package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/viccon/sturdyc"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

// expiryRival is one way to cache, with its keys just warmed.
type expiryRival struct {
	read func(instance int, id int64) (product, error)
	// misses counts the reads that waited for the database, and for preheatd
	// also those that were spared the wait by a stale value.
	misses func() uint64
	stop   func()
}

func (bed *expiryBed) load(ctx context.Context, ids []int64) (map[int64]product, error) {
	rows, _ := bed.db.Query(ctx, expiryQuery, ids) // CollectRows returns its error
	products, err := pgx.CollectRows(rows, pgx.RowToStructByPos[product])
	byID := make(map[int64]product, len(products))
	for _, p := range products {
		byID[p.ID] = p
	}
	return byID, err
}

func (bed *expiryBed) loadAll(b *testing.B) map[int64]product {
	ids := make([]int64, expiryKeys)
	for i := range ids {
		ids[i] = int64(i + 1)
	}
	products, err := bed.load(b.Context(), ids)
	require.NoError(b, err)
	return products
}

// startPlainRival is cache-aside with a Redis TTL, and nothing more.
func startPlainRival(b *testing.B, bed *expiryBed) expiryRival {
	ctx, rdb := b.Context(), bed.redis.Client()
	store := func(p product) error {
		data, err := json.Marshal(p)
		return errors.Join(err, rdb.Set(ctx, plainKey(p.ID), data, expiryTTL).Err())
	}
	for _, p := range bed.loadAll(b) {
		require.NoError(b, store(p))
	}
	var misses atomic.Uint64
	return expiryRival{misses: misses.Load, stop: func() {}, read: func(_ int, id int64) (p product, err error) {
		data, err := rdb.Get(ctx, plainKey(id)).Bytes()
		if !errors.Is(err, redis.Nil) {
			err = errors.Join(err, json.Unmarshal(data, &p))
			return p, err
		}
		misses.Add(1)
		products, err := bed.load(ctx, []int64{id})
		return products[id], errors.Join(err, store(products[id]))
	}}
}

// startSturdycRival has all of sturdyc's protection on: early refreshes, in
// memory and in Redis, coalesced into batches. It serves from memory, so its
// values can be older than the TTL, and a write in one instance is not seen in
// another. Its misses leave out the reads that share another's load.
func startSturdycRival(b *testing.B, bed *expiryBed) expiryRival {
	type readerKey struct{} // background refreshes have a context without it
	ctx := context.WithValue(b.Context(), readerKey{}, true)
	var misses atomic.Uint64
	fetch := func(ctx context.Context, texts []string) (map[string]product, error) {
		if ctx.Value(readerKey{}) != nil {
			misses.Add(1)
		}
		ids := make([]int64, len(texts))
		for i, text := range texts {
			ids[i], _ = strconv.ParseInt(text, 10, 64)
		}
		products, err := bed.load(ctx, ids)
		byText := make(map[string]product, len(products))
		for id, p := range products {
			byText[strconv.FormatInt(id, 10)] = p
		}
		return byText, err
	}

	var all []string
	for id := range expiryKeys {
		all = append(all, strconv.Itoa(id+1))
	}
	caches := make([]*sturdyc.Client[product], expiryInstances)
	for i := range caches {
		caches[i] = sturdyc.New[product](10*expiryKeys, 10, expiryTTL, 10,
			sturdyc.WithNoContinuousEvictions(),
			sturdyc.WithEarlyRefreshes(expiryTTL*6/10, expiryTTL*8/10, expiryTTL, 10*time.Millisecond),
			sturdyc.WithRefreshCoalescing(250, 20*time.Millisecond),
			sturdyc.WithDistributedStorageEarlyRefreshes(sturdycRedis{bed.redis.Client()}, expiryTTL*6/10))
		_, err := caches[i].GetOrFetchBatch(ctx, all, caches[i].BatchKeyFn("product"), fetch)
		require.NoError(b, err)
	}
	misses.Store(0)
	return expiryRival{misses: misses.Load, stop: func() {}, read: func(instance int, id int64) (product, error) {
		cache, text := caches[instance], strconv.FormatInt(id, 10)
		products, err := cache.GetOrFetchBatch(ctx, []string{text}, cache.BatchKeyFn("product"), fetch)
		return products[text], err
	}}
}

type sturdycRedis struct{ rdb *redis.Client }

func (s sturdycRedis) Get(ctx context.Context, key string) ([]byte, bool) {
	value, err := s.rdb.Get(ctx, key).Bytes()
	return value, err == nil
}

func (s sturdycRedis) GetBatch(ctx context.Context, keys []string) map[string][]byte {
	found := map[string][]byte{}
	for i, value := range s.rdb.MGet(ctx, keys...).Val() {
		if text, present := value.(string); present {
			found[keys[i]] = []byte(text)
		}
	}
	return found
}

func (s sturdycRedis) Set(ctx context.Context, key string, value []byte) {
	s.rdb.Set(ctx, key, value, expiryTTL)
}

func (s sturdycRedis) SetBatch(ctx context.Context, records map[string][]byte) {
	pipe := s.rdb.Pipeline()
	for key, value := range records {
		pipe.Set(ctx, key, value, expiryTTL)
	}
	_, _ = pipe.Exec(ctx) // the interface has no errors
}

func (s sturdycRedis) Delete(ctx context.Context, key string)         { s.rdb.Del(ctx, key) }
func (s sturdycRedis) DeleteBatch(ctx context.Context, keys []string) { s.rdb.Del(ctx, keys...) }

// startPreheatdRival is the client beside a daemon, whose tick is scaled down with the TTL.
func startPreheatdRival(b *testing.B, bed *expiryBed) expiryRival {
	preheatd := func(args ...string) *exec.Cmd {
		cmd := exec.Command(rig.Binary(b), args...)
		cmd.Env = append(os.Environ(), "PREHEATD_POSTGRES_URL="+bed.postgres.URL(), "PREHEATD_REDIS_URL="+bed.redis.URL())
		return cmd
	}
	output, err := preheatd("migrate").CombinedOutput()
	require.NoError(b, err, "%s", output)
	rig.Exec(b, bed.postgres.URL(), fmt.Sprintf(`
		INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ('products', 'product:*', '%s', '%d ms') ON CONFLICT DO NOTHING;
		INSERT INTO preheat.hot_keys (list, id) SELECT 'products', id::text FROM product ON CONFLICT DO NOTHING`,
		expiryQuery, expiryTTL.Milliseconds()))
	daemon := rig.Start(b, preheatd("run", "--tick", "100ms", "--listen", "127.0.0.1:0"))
	rig.Eventually(b, time.Minute, "the daemon to start work", func() bool {
		return len(bed.redis.Client().Keys(b.Context(), "product:*").Val()) == expiryKeys
	})

	caches := make([]*client.Cache[int64, product], expiryInstances)
	for i := range caches {
		caches[i], err = client.New(bed.redis.Client(), bed.load, client.Config{KeyPattern: "product:*", TTL: expiryTTL})
		require.NoError(b, err)
	}
	// The same start as the others have: ordinary keys that all expire together.
	for id, p := range bed.loadAll(b) {
		require.NoError(b, caches[0].Set(b.Context(), id, p))
	}
	return expiryRival{
		read: func(instance int, id int64) (product, error) {
			result, err := caches[instance].Get(b.Context(), id)
			return result.Value, err
		},
		misses: func() (misses uint64) {
			for _, cache := range caches {
				misses += cache.Stats().Misses + cache.Stats().StaleHits
			}
			return misses
		},
		stop: func() {
			daemon.Kill()
			for _, cache := range caches {
				require.NoError(b, cache.Close())
			}
		},
	}
}
