package client_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/itest/rig"
)

func (f *fixture) value(id int) string { return f.rdb.Get(f.t.Context(), key(id)).Val() }

func (f *fixture) set(id int, value string, ttl time.Duration) {
	require.NoError(f.t, f.rdb.Set(f.t.Context(), key(id), value, ttl).Err())
}

func (f *fixture) awaitName(id int, name string) {
	f.t.Helper()
	f.await("the row "+name, func() bool { return strings.Contains(f.value(id), fmt.Sprintf(`{"name":%q}`, name)) })
}

// slideDuringLoads is a reader whose GETEX moves the key's expiry between every capture and its swap.
func (f *fixture) slideDuringLoads(id int, ttl time.Duration) {
	var slides atomic.Int64
	f.onLoad(func(ctx context.Context, _ []int) error {
		f.rdb.GetEx(ctx, key(id), ttl+time.Duration(slides.Add(1))*time.Millisecond)
		return nil
	})
}

func TestFillSettlesWhateverIsDoneToItsExpiry(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*fixture){
		"sliding":         func(f *fixture) { f.slideDuringLoads(1, time.Minute); f.rdb.GetEx(f.t.Context(), key(1), time.Minute) },
		"sliding shortly": func(f *fixture) { f.slideDuringLoads(1, 25*time.Second) },
		"shifted":         func(f *fixture) { f.rdb.Do(f.t.Context(), "pexpireat", key(1), f.expireAt(key(1))+3) },
	} {
		for _, format := range []string{"raw", "envelope", "keyv"} {
			t.Run(name+"/"+format, func(t *testing.T) {
				f, start := newFixture(t), time.Now()
				cache, release := f.open(client.Config{Format: format}), f.holdLoads()
				get := startGet(t.Context(), cache, 1)
				f.awaitLoads(1)
				f.commit(1, "new") // and a DEL, which leaves no trace
				release()
				require.Equal(t, "one", get.name(t))
				move(f)
				f.awaitName(1, "new")
				require.GreaterOrEqual(t, time.Since(start), policy.SettleAfter)
				require.Positive(t, f.ttl(1))
			})
		}
	}
}

func TestSlidingTTLDoesNotStarveARebuild(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config client.Config
		stored string
	}{
		"a marker":                {client.Config{}, "null"},
		"no expiry, other data":   {client.Config{}, `{"version":"1","expireTime":null,"data":{"name":"old"}}`},
		"no expiry, the same row": {client.Config{}, `{"version":"1","expireTime":null,"data":{"name":"one"}}`},
		"raw, early":              {client.Config{Format: "raw", TTL: time.Hour, Mode: client.EarlySync}, `{"name":"old"}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.set(1, c.stored, time.Minute)
			f.slideDuringLoads(1, time.Minute)
			f.get(f.open(c.config), 1)
			f.await("a write", func() bool { return f.value(1) != c.stored })
			f.awaitName(1, "one")
		})
	}
}

func TestLoadNeitherAddsNorRemovesATTL(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ format, stored string }{
		{"envelope", `{"version":"1","expireTime":1000,"data":{"name":"old"}}`},
		{"envelope", `null`},
		{"hutool", `{"data":{"name":"old"},"expireTime":1000}`},
		{"raw", `null`},
	} {
		t.Run(c.format, func(t *testing.T) {
			f := newFixture(t)
			cache := f.open(client.Config{Format: c.format})
			f.set(1, c.stored, 0)
			f.set(2, c.stored, 10*time.Hour)
			release := f.holdLoads()
			_, err := cache.GetMany(t.Context(), []int{1, 2})
			require.NoError(t, err)
			f.awaitLoads(1)
			require.EqualValues(t, -1, f.ttl(1), "during the load")
			release()
			f.awaitName(1, "one")
			f.awaitName(2, "two")
			require.EqualValues(t, -1, f.ttl(1))
			require.InDelta(t, 10, f.ttl(2).Hours(), 0.1)
			f.await("every lease to end", func() bool { return f.rdb.DBSize(t.Context()).Val() == 2 })
		})
	}
}

func TestValueThatComesBackDefeatsALoad(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{Format: "raw"})
	f.set(1, "null", 0)
	release := f.holdLoads()
	f.get(cache, 1)
	f.awaitLoads(1)
	f.set(1, `{"name":"one"}`, 0)
	f.locked(func() { delete(f.rows, 1) })
	f.set(1, "null", 0)
	release()
	f.awaitLoads(2)
	require.EqualValues(t, 1, cache.Stats().Refused)
	require.Equal(t, "null", f.value(1))
	require.EqualValues(t, -1, f.ttl(1))
}

func TestKeysWithoutTTLAreWrittenWhateverLimitsTheWatch(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]redis.Options{
		"one connection": {PoolSize: 1},
		"no WATCH":       {Username: "least", Password: "secret"},
		"documented ACL": {Username: "app", Password: "secret"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := rig.Redis(t)
			addUser(t, server, "least")
			addUser(t, server, "app", "+watch", "+unwatch", "+multi", "+exec", "+getrange")
			options.Addr = server.Addr()
			rdb := redis.NewClient(&options)
			t.Cleanup(func() { require.NoError(t, rdb.Close()) })
			f, ids := fixtureOn(t, server.Client()), idsUpTo(300) // more than one watch takes
			for _, id := range ids {
				f.commit(id, "row")
				f.set(id, "null", 0)
			}
			_, err := f.openOn(rdb, client.Config{Mode: client.EarlySync, BatchSize: 500}).GetMany(t.Context(), append(ids, 301))
			require.NoError(t, err)
			for _, id := range ids {
				f.awaitName(id, "row")
				require.EqualValues(t, -1, f.ttl(id))
			}
			require.Empty(t, f.reported())
		})
	}
}

func TestEarlySyncLoadsAShortLivedRawKeyOnceAndSettlesIt(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{Format: "raw", Mode: client.EarlySync})
	f.set(1, `{"name":"old"}`, early)
	f.await("a whole TTL", func() bool {
		require.Equal(t, "one", f.get(cache, 1).Value.Name)
		return f.ttl(1) > time.Minute
	})
	require.LessOrEqual(t, len(f.loads()), 2)
}

func TestShortenedFillIsStillSettled(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{TTL: 10 * time.Second, Mode: client.EarlyAsync, EarlyThreshold: 0.999})
	f.get(cache, 1)
	f.commit(1, "new")
	f.await("the shortening", func() bool { return f.get(cache, 1).Found() && cache.Stats().Shortened > 0 })
	f.awaitName(1, "new")
}

func TestApplicationsMarkerStaysAndIsLookedAtAgain(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"raw", "envelope", "keyv"} {
		for _, mode := range []client.Mode{client.LogicalExpiry, client.EarlySync} {
			t.Run(fmt.Sprint(format, "/", mode), func(t *testing.T) {
				f := newFixture(t)
				cache := f.open(client.Config{Format: format, Mode: mode, NotFoundTTL: time.Second})
				markers := map[int]string{3: "", 4: `""`, 5: "null"}
				for id, marker := range markers {
					f.set(id, marker, time.Duration(id-3)*time.Hour)
				}
				start, expireAt := time.Now(), f.expireAt(key(4))
				f.await("a second look", func() bool {
					results, err := cache.GetMany(t.Context(), []int{3, 4, 5})
					require.NoError(t, err)
					for _, result := range results {
						require.Equal(t, client.NotFound, result.State)
					}
					return len(slices.Concat(f.loads()...)) > len(markers)
				})
				require.GreaterOrEqual(t, time.Since(start), time.Second)
				require.Equal(t, expireAt, f.expireAt(key(4)))
				for id, marker := range markers {
					stored, err := f.rdb.Get(t.Context(), key(id)).Result()
					require.NoError(t, err)
					require.Equal(t, marker, stored)
					f.commit(id, "row")
					f.await("the new row", func() bool { return f.get(cache, id).Found() })
				}
			})
		}
	}
}
