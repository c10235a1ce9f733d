package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const patience = 20 * time.Second

type shop struct {
	Name string `json:"name"`
}

type shopCache = client.Cache[int, shop]

// fixture is an application: its Redis client, its rows and a loader that a test can stop midway.
type fixture struct {
	t   *testing.T
	rdb redis.UniversalClient

	mu     sync.Mutex
	rows   map[int]shop
	calls  [][]int
	errors []error
	// afterRead runs in the loader once the rows are read.
	afterRead func(ctx context.Context, ids []int) error
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return fixtureOn(t, connect(t, rig.Redis(t).Addr()))
}

func fixtureOn(t *testing.T, rdb redis.UniversalClient) *fixture {
	return &fixture{t: t, rdb: rdb, rows: map[int]shop{1: {"one"}, 2: {"two"}}}
}

// connect leaves every option at its default, as applications do.
func connect(t *testing.T, addr string) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { require.NoError(t, rdb.Close()) })
	return rdb
}

func connectCluster(t *testing.T, cluster *rig.RedisCluster) *redis.ClusterClient {
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr()}})
	t.Cleanup(func() { require.NoError(t, rdb.Close()) })
	return rdb
}

// open returns a cache that shares only Redis and the rows with the others, as another process would.
func (f *fixture) open(config client.Config) *shopCache { return f.openOn(f.rdb, config) }

func (f *fixture) openOn(rdb redis.UniversalClient, config client.Config) *shopCache {
	if config.KeyPattern == "" {
		config.KeyPattern = "shop:*"
	}
	if config.TTL == 0 {
		config.TTL = 100 * time.Second
	}
	config.OnError = func(err error) { f.locked(func() { f.errors = append(f.errors, err) }) }
	cache, err := client.New(rdb, f.load, config)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, cache.Close()) })
	return cache
}

func (f *fixture) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fixture) load(ctx context.Context, ids []int) (map[int]shop, error) {
	f.mu.Lock()
	rows, afterRead := map[int]shop{}, f.afterRead
	for _, id := range ids {
		if row, found := f.rows[id]; found {
			rows[id] = row
		}
	}
	f.calls = append(f.calls, ids)
	f.mu.Unlock()
	if afterRead != nil {
		return rows, afterRead(ctx, ids)
	}
	return rows, nil
}

func (f *fixture) onLoad(afterRead func(context.Context, []int) error) {
	f.locked(func() { f.afterRead = afterRead })
}

// holdLoads stops each load after it has read its rows, until release is called.
func (f *fixture) holdLoads() (release func()) {
	released := make(chan struct{})
	f.onLoad(func(ctx context.Context, _ []int) error {
		select {
		case <-released:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	return sync.OnceFunc(func() { close(released) })
}

func (f *fixture) commit(id int, name string) { f.locked(func() { f.rows[id] = shop{name} }) }

func (f *fixture) loads() (calls [][]int) {
	f.locked(func() { calls = slices.Clone(f.calls) })
	return calls
}

func (f *fixture) reported() (errs []error) {
	f.locked(func() { errs = slices.Clone(f.errors) })
	return errs
}

func (f *fixture) await(what string, cond func() bool) {
	f.t.Helper()
	rig.Eventually(f.t, patience, what, cond)
}

func (f *fixture) awaitLoads(n int) {
	f.t.Helper()
	f.await(fmt.Sprint(n, " loads"), func() bool { return len(f.loads()) >= n })
}

func key(id int) string { return fmt.Sprint("shop:", id) }

// put writes an envelope as another program would, with left to go until its logical expiry.
func (f *fixture) put(id int, name string, left time.Duration) {
	now := time.Now()
	value := fmt.Sprintf(`{"version":"%d","expireTime":%d,"data":{"name":%q}}`, now.UnixNano(), now.Add(left).UnixMilli(), name)
	require.NoError(f.t, f.rdb.Set(f.t.Context(), key(id), value, time.Hour).Err())
}

// stored is the name in Redis, or "" for an absent key.
func (f *fixture) stored(id int) string {
	var value struct{ Data shop }
	if text := f.rdb.Get(f.t.Context(), key(id)).Val(); text != "" {
		require.NoError(f.t, json.Unmarshal([]byte(text), &value))
	}
	return value.Data.Name
}

func (f *fixture) ttl(id int) time.Duration { return f.rdb.PTTL(f.t.Context(), key(id)).Val() }

func (f *fixture) expireAt(key string) int64 {
	return f.rdb.PExpireTime(f.t.Context(), key).Val().Milliseconds()
}

func (f *fixture) get(cache *shopCache, id int) client.Result[shop] {
	f.t.Helper()
	result, err := cache.Get(f.t.Context(), id)
	require.NoError(f.t, err)
	return result
}

// pending is a Get on a goroutine of its own.
type pending func() (client.Result[shop], error)

func startGet(ctx context.Context, cache *shopCache, id int) pending {
	var result client.Result[shop]
	var err error
	var done sync.WaitGroup
	done.Go(func() { result, err = cache.Get(ctx, id) })
	return func() (client.Result[shop], error) {
		done.Wait()
		return result, err
	}
}

func (p pending) name(t *testing.T) string {
	t.Helper()
	result, err := p()
	require.NoError(t, err)
	return result.Value.Name
}

func idsUpTo(n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = i + 1
	}
	return ids
}
