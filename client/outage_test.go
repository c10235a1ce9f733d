package client_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
)

func TestFailingSourceCostsAtMostTwiceTheCalls(t *testing.T) {
	t.Parallel()
	ids := idsUpTo(1000)
	// Each returns once every id has been tried.
	for name, read := range map[string]func(*fixture, *shopCache){
		"Get": func(f *fixture, cache *shopCache) {
			gate := make(chan struct{})
			var then func(context.Context, []int) error
			f.locked(func() { then = f.afterRead })
			f.onLoad(func(ctx context.Context, ids []int) error { <-gate; return then(ctx, ids) })
			var gets []pending
			for _, id := range ids {
				gets = append(gets, startGet(f.t.Context(), cache, id))
				if id <= 8 { // one for each worker
					f.awaitLoads(id)
				}
			}
			f.awaitMisses(cache, uint64(len(ids)))
			close(gate)
			for _, get := range gets {
				_, _ = get()
			}
		},
		"GetMany": func(f *fixture, cache *shopCache) { _, _ = cache.GetMany(f.t.Context(), ids) },
		"rebuilds": func(f *fixture, cache *shopCache) {
			for _, id := range ids {
				f.put(id, "stale", -time.Second)
			}
			_, _ = cache.GetMany(f.t.Context(), ids)
			f.await("every id to be tried", func() bool {
				tried := slices.Concat(f.loads()...)
				slices.Sort(tried)
				return len(slices.Compact(tried)) == len(ids)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			calls := func(err error) int {
				require.NoError(t, f.rdb.FlushDB(t.Context()).Err())
				f := fixtureOn(t, f.rdb)
				cache := f.open(client.Config{LoadTimeout: time.Minute})
				f.onLoad(func(context.Context, []int) error { return err })
				read(f, cache)
				require.NoError(t, cache.Close())
				return len(f.loads())
			}
			healthy, failing := calls(nil), calls(errDatabase)
			t.Logf("%d calls when healthy, %d when failing", healthy, failing)
			require.LessOrEqual(t, failing, 2*healthy)
		})
	}
}

func TestFailedSettlesStayInTheirBatch(t *testing.T) {
	f := newFixture(t)
	cache, ids := f.open(client.Config{}), idsUpTo(200)
	_, err := cache.GetMany(t.Context(), ids)
	require.NoError(t, err)
	f.onLoad(failFor(ids...))
	f.await("the fill and three tries", func() bool { return len(slices.Concat(f.loads()...)) >= 4*len(ids) })
	batches := slices.DeleteFunc(f.loads(), func(ids []int) bool { return len(ids) == 1 })
	require.LessOrEqual(t, len(batches), 2*4)
}

func TestBadIDsInManyBatchesHarmNoOther(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{BatchSize: 2})
	f.onLoad(func(_ context.Context, ids []int) error {
		if slices.ContainsFunc(ids, func(id int) bool { return id%2 == 0 }) {
			return errDatabase
		}
		return nil
	})
	results, err := cache.GetMany(t.Context(), idsUpTo(100))
	require.ErrorIs(t, err, errDatabase)
	for i, result := range results {
		require.Equal(t, i%2 == 1, result.State == client.Failed, "id %d", i+1)
	}
}
