package rig

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

func proxiedRedis(t *testing.T) (proxy *FaultProxy, proxied, direct *redis.Client) {
	t.Helper()
	server := Redis(t)
	proxy = Proxy(t, server.URL())
	options, err := redis.ParseURL(proxy.URL())
	require.NoError(t, err)
	options.MaxRetries, options.ContextTimeoutEnabled = -1, true
	proxied = redis.NewClient(options)
	t.Cleanup(func() { _ = proxied.Close() })
	require.NoError(t, proxied.Ping(t.Context()).Err())
	return proxy, proxied, server.Client()
}

func TestProxyCutsAndHeals(t *testing.T) {
	t.Parallel()
	proxy, proxied, _ := proxiedRedis(t)
	proxy.Cut()
	require.Error(t, proxied.Ping(t.Context()).Err(), "the open connection")
	require.Error(t, proxied.Ping(t.Context()).Err(), "a new connection")
	proxy.Heal()
	require.NoError(t, proxied.Ping(t.Context()).Err())
}

func TestProxyDeliversLateAfterABlackHole(t *testing.T) {
	t.Parallel()
	proxy, proxied, direct := proxiedRedis(t)
	proxy.BlackHole()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	require.Error(t, proxied.Incr(ctx, "visits").Err())
	require.ErrorIs(t, direct.Get(t.Context(), "visits").Err(), redis.Nil)

	proxy.Heal()
	Eventually(t, Patience, "the write arrives", func() bool { return direct.Get(t.Context(), "visits").Val() == "1" })
}

func TestProxyDelaysReplies(t *testing.T) {
	t.Parallel()
	proxy, proxied, _ := proxiedRedis(t)
	proxy.SetLatency(100 * time.Millisecond)
	began := time.Now()
	require.NoError(t, proxied.Ping(t.Context()).Err())
	require.GreaterOrEqual(t, time.Since(began), 100*time.Millisecond)
}

func TestProxyHoldsARequestThenItsReply(t *testing.T) {
	t.Parallel()
	proxy, proxied, direct := proxiedRedis(t)
	for _, step := range []struct {
		hold      func(string) *Trap
		whileHeld string
	}{{proxy.HoldRequest, ""}, {proxy.HoldReply, "2"}} {
		trap := step.hold("visits")
		require.NoError(t, proxied.Ping(t.Context()).Err(), "other requests pass")
		result := make(chan error, 1)
		go func() { result <- proxied.Incr(t.Context(), "visits").Err() }()

		trap.Await()
		require.Equal(t, step.whileHeld, direct.Get(t.Context(), "visits").Val())
		require.Empty(t, result)
		trap.Release()
		require.NoError(t, <-result)
	}
}

func TestProxyDropsOneReply(t *testing.T) {
	t.Parallel()
	proxy, proxied, _ := proxiedRedis(t)
	proxy.DropReply("visits")
	require.Error(t, proxied.Incr(t.Context(), "visits").Err())
	require.EqualValues(t, 2, proxied.Incr(t.Context(), "visits").Val())
}

func TestTrapMatchesAcrossReads(t *testing.T) {
	t.Parallel()
	proxy := &FaultProxy{t: t}
	trap := proxy.HoldReply("visits")
	sprung, tail := proxy.spring([]byte("visits"), []byte("incr vis"))
	require.Nil(t, sprung)
	sprung, _ = proxy.spring(tail, []byte("its"))
	require.Same(t, trap, sprung)
}
