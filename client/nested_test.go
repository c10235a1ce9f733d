package client_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
)

// A test that waited for this timeout would fail by its own deadline first.
func oneWorker(pattern string) client.Config {
	return client.Config{KeyPattern: pattern, MaxLoads: 1, MaxRebuilds: 1, LoadTimeout: time.Hour}
}

func (f *fixture) getMany(cache *shopCache, ids ...int) ([]client.Result[shop], error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	return cache.GetMany(ctx, ids)
}

// readParents has the loader read each id's parent, if it is not 0, from a cache.
func readParents(cache *shopCache, parentOf func(id int) int) func(context.Context, []int) error {
	return func(ctx context.Context, ids []int) error {
		var parents []int
		for _, id := range ids {
			if parent := parentOf(id); parent != 0 {
				parents = append(parents, parent)
			}
		}
		_, err := cache.GetMany(ctx, parents)
		return err
	}
}

func half(id int) int { return id / 2 }

func TestLoaderReadsItsOwnCache(t *testing.T) {
	t.Parallel()
	type read = func(context.Context, []int) error
	for name, through := range map[string]func(read) read{
		"its context": func(r read) read { return r },
		"another context": func(r read) read {
			return func(_ context.Context, ids []int) error { return r(context.Background(), ids) }
		},
		"another goroutine": func(r read) read {
			return func(ctx context.Context, ids []int) error {
				result := make(chan error)
				go func() { result <- r(ctx, ids) }()
				return <-result
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			cache := f.open(oneWorker(""))
			f.commit(4, "four")
			f.onLoad(through(readParents(cache, half)))
			results, err := f.getMany(cache, 8, 9, 2) // 2 is in the batch; 4 and 1 are not
			require.NoError(t, err)
			require.Equal(t, "two", results[2].Value.Name)
			require.Equal(t, []string{"one", "two", "four"}, []string{f.stored(1), f.stored(2), f.stored(4)})
			f.await("the nested fills to settle", func() bool { return f.ttl(1) > time.Minute && f.ttl(4) > time.Minute })
			require.Empty(t, f.reported())
		})
	}
}

func TestAParentThatManyIDsNeedIsLoadedOnce(t *testing.T) {
	f := newFixture(t)
	cache := f.open(oneWorker(""))
	var calls atomic.Int64
	f.onLoad(func(ctx context.Context, ids []int) error {
		calls.Add(1)
		for range len(ids) - 1 {
			if _, err := cache.Get(ctx, 1); err != nil {
				return err
			}
		}
		return nil
	})
	_, err := f.getMany(cache, 1, 2, 3, 4, 5, 6) // the batch holds the parent's lease, so Redis does not get it meanwhile
	require.NoError(t, err)
	require.EqualValues(t, 2, calls.Load())
}

func TestRebuildReadsItsOwnCache(t *testing.T) {
	f := newFixture(t)
	config := oneWorker("")
	config.MaxStale = time.Minute
	cache := f.open(config)
	f.put(2, "stale", -time.Second)
	f.put(1, "too old", -time.Hour)
	f.commit(4, "four")
	f.put(4, "stale", -time.Second)
	f.onLoad(func(ctx context.Context, ids []int) error {
		if slices.Contains(ids, 4) { // 2 is now a miss, and this rebuild holds its lease
			f.rdb.Del(ctx, key(2))
		}
		return readParents(cache, half)(ctx, ids)
	})
	_, err := f.getMany(cache, 2, 4)
	require.NoError(t, err)
	f.await("the rebuild", func() bool { return f.stored(4) == "four" && f.stored(1) == "one" })
	require.Empty(t, f.reported())
}

func TestEndlessLoadsFailAtOnceAndAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		parentOf func(int) int
		want     string
	}{
		"itself":  {func(id int) int { return map[int]int{7: 7}[id] }, "a cycle"},
		"a ring":  {func(id int) int { return map[int]int{7: 8, 8: 9, 9: 7}[id] }, "a cycle"},
		"runaway": {func(id int) int { return min(id/7, 1) * (id + 1) }, "deep"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			cache := f.open(oneWorker(""))
			f.onLoad(readParents(cache, c.parentOf))
			results, err := f.getMany(cache, 1, 7)
			require.ErrorContains(t, err, c.want)
			require.Equal(t, []client.State{client.Fresh, client.Failed}, []client.State{results[0].State, results[1].State})
		})
	}
}

func TestLoadersOfTwoCachesReadEachOther(t *testing.T) {
	f := newFixture(t)
	g := fixtureOn(t, f.rdb)
	a, b := f.open(oneWorker("a:*")), g.open(oneWorker("b:*"))
	parentOf := func(id int) int {
		if id == 99 {
			return id
		}
		return id / 2
	}
	f.onLoad(readParents(b, parentOf))
	g.onLoad(readParents(a, parentOf))
	_, err := f.getMany(a, 16, 4)
	require.NoError(t, err)
	_, err = f.getMany(b, 99)
	require.ErrorContains(t, err, "a cycle")
}

func TestLoaderThatReadsAnotherCacheSharesItsLoads(t *testing.T) {
	f := newFixture(t)
	g := fixtureOn(t, f.rdb)
	a, b := f.open(client.Config{KeyPattern: "a:*", BatchSize: 1, LoadTimeout: time.Hour}), g.open(oneWorker("b:*"))
	f.onLoad(readParents(b, func(id int) int { return 1 + id%2 }))
	release := g.holdLoads()
	var gets []pending
	for _, id := range idsUpTo(8) {
		gets = append(gets, startGet(t.Context(), a, id))
	}
	g.awaitMisses(b, 8)
	g.awaitLoads(1)
	require.Len(t, g.loads(), 1, "MaxLoads")
	release()
	for _, get := range gets {
		get.name(t)
	}
	require.ElementsMatch(t, []int{1, 2}, slices.Concat(g.loads()...))
}

func TestTimeoutNamesALostContext(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{LoadTimeout: 200 * time.Millisecond})
	f.onLoad(func(ctx context.Context, ids []int) error {
		result := make(chan error, 1)
		go func() { result <- readParents(cache, half)(t.Context(), ids) }()
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	_, err := f.getMany(cache, 1, 2)
	require.ErrorContains(t, err, "pass on its context")
}
