package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/itest/rig"
)

func (f *fixture) awaitMisses(cache *shopCache, n uint64) {
	f.t.Helper()
	f.await("callers to miss", func() bool { return cache.Stats().Misses >= n })
}

func TestWriterDefeatsALoadInFlight(t *testing.T) {
	t.Parallel()
	writers := map[string]struct {
		write func(*fixture, *shopCache) error
		want  string
	}{
		"Set":        {func(f *fixture, c *shopCache) error { return c.Set(f.t.Context(), 1, shop{"new"}) }, "new"},
		"Invalidate": {func(f *fixture, c *shopCache) error { return c.Invalidate(f.t.Context(), 1) }, ""},
		"plain SET":  {func(f *fixture, _ *shopCache) error { f.put(1, "new", time.Minute); return nil }, "new"},
		"plain DEL":  {func(f *fixture, _ *shopCache) error { return f.rdb.Del(f.t.Context(), key(1)).Err() }, ""},
	}
	for name, writer := range writers {
		for _, start := range []string{"absent", "stale"} {
			if name == "plain DEL" && start == "absent" {
				continue // see TestFillSettlesAfterAPlainDelete
			}
			t.Run(name+"/"+start, func(t *testing.T) {
				f := newFixture(t)
				reader, other := f.open(client.Config{}), f.open(client.Config{})
				if start == "stale" {
					f.put(1, "stale", -time.Second)
				}
				release := f.holdLoads()
				get := startGet(t.Context(), reader, 1)
				f.awaitLoads(1)

				f.commit(1, "new")
				require.NoError(t, writer.write(f, other))
				expireAt := f.expireAt(key(1))
				release()
				require.NotEmpty(t, get.name(t))
				f.await("the refusal", func() bool { return reader.Stats().Refused == 1 })
				require.Equal(t, writer.want, f.stored(1))
				require.Equal(t, expireAt, f.expireAt(key(1)))
				require.Equal(t, "new", f.get(reader, 1).Value.Name)
			})
		}
	}
}

func TestGetAfterAnInvalidationDoesNotShareAnOlderLoad(t *testing.T) {
	f := newFixture(t)
	reader, other := f.open(client.Config{}), f.open(client.Config{})
	release := f.holdLoads()
	before := startGet(t.Context(), reader, 1)
	f.awaitLoads(1)
	f.commit(1, "new")
	require.NoError(t, other.Invalidate(t.Context(), 1))
	after := startGet(t.Context(), reader, 1)
	f.awaitMisses(reader, 2)
	release()
	require.Equal(t, "one", before.name(t))
	require.Equal(t, "new", after.name(t))
}

func TestFillSettlesAfterAPlainDelete(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{})
	release := f.holdLoads()
	get := startGet(t.Context(), cache, 1)
	f.awaitLoads(1)
	f.commit(1, "new")
	require.NoError(t, f.rdb.Del(t.Context(), key(1)).Err())
	start := time.Now()
	release()
	require.Equal(t, "one", get.name(t))
	require.LessOrEqual(t, f.ttl(1), policy.FillLife)
	require.Zero(t, f.expireAt(key(1))%casscript.FillGrain)

	f.await("the new row, without a read", func() bool { return f.stored(1) == "new" })
	require.GreaterOrEqual(t, time.Since(start), policy.SettleAfter)
	require.Greater(t, f.ttl(1), 59*time.Minute)
	require.NotZero(t, f.expireAt(key(1))%casscript.FillGrain)
	require.Len(t, f.loads(), 2)
}

func TestYoungFillStaysProvisional(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]client.Config{
		"rebuild": {TTL: client.MinTTL},
		"reload":  {TTL: client.MinTTL, Mode: client.EarlySync},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			filler, reader := f.open(config), f.open(config)
			start := time.Now()
			f.get(filler, 1)
			mark := f.expireAt(key(1))
			f.await("an ordinary write", func() bool {
				f.get(reader, 1)
				return f.expireAt(key(1)) != mark
			})
			require.GreaterOrEqual(t, time.Since(start), policy.SettleAfter)
			require.Equal(t, name == "reload", len(f.loads()) > 3)
		})
	}
}

func TestCallersInSeveralCachesShareOneLoad(t *testing.T) {
	f := newFixture(t)
	release := f.holdLoads()
	var gets []pending
	for range 3 {
		cache := f.open(client.Config{LoadTimeout: time.Minute})
		for range 100 {
			gets = append(gets, startGet(t.Context(), cache, 1))
		}
		f.awaitMisses(cache, 100)
	}
	release()
	for _, get := range gets {
		require.Equal(t, "one", get.name(t))
	}
	require.Len(t, f.loads(), 1)
}

func TestCancellationFailsOnlyItsCaller(t *testing.T) {
	f := newFixture(t)
	cache := f.open(client.Config{})
	release := f.holdLoads()
	ctx, cancel := context.WithCancel(t.Context())
	first := startGet(ctx, cache, 1)
	f.awaitLoads(1)
	second := startGet(t.Context(), cache, 1)
	f.awaitMisses(cache, 2)

	cancel()
	_, err := first()
	require.ErrorIs(t, err, context.Canceled)
	release()
	require.Equal(t, "one", second.name(t))
	require.Len(t, f.loads(), 1)
}

func TestDeadHoldersLeaseLapses(t *testing.T) {
	f := newFixture(t)
	life, start := 300*time.Millisecond, time.Now()
	require.True(t, casscript.New(f.rdb).NewLease().Acquire(t.Context(), []string{key(1)}, life)[0].Held)
	require.Equal(t, "one", f.get(f.open(client.Config{}), 1).Value.Name)
	require.GreaterOrEqual(t, time.Since(start), life-time.Millisecond)
}

func TestWriteWithALostReplyIsNotResent(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	proxy := rig.Proxy(t, server.URL())
	f := fixtureOn(t, server.Client())
	cache := f.openOn(connect(t, proxy.Addr()), client.Config{})
	f.get(cache, 2) // caches the script

	for i, write := range []func() error{
		func() error { _, err := cache.Get(t.Context(), 1); return err },
		func() error { return cache.Set(t.Context(), 1, shop{"one"}) },
	} {
		trap, result := proxy.HoldReply(`{"name":"one"}`), make(chan error)
		go func() { result <- write() }()
		trap.Await()
		require.EqualValues(t, 1, f.rdb.Del(t.Context(), key(1)).Val())
		trap.Drop()
		require.Equal(t, i == 1, <-result != nil, "only Set has nothing to return")
		require.Empty(t, f.stored(1))
	}
}
