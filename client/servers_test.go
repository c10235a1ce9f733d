package client_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

// useEveryCommand goes through a miss, a rebuild, a shortening and both writes.
func (f *fixture) useEveryCommand(rdb redis.UniversalClient) {
	ctx := f.t.Context()
	logical, async := f.openOn(rdb, client.Config{}), f.openOn(rdb, client.Config{Mode: client.EarlyAsync})
	f.put(2, "stale", -time.Second)
	f.put(3, "early", early)
	results, err := logical.GetMany(ctx, []int{1, 2})
	require.NoError(f.t, err)
	require.Equal(f.t, []shop{{"one"}, {"stale"}}, []shop{results[0].Value, results[1].Value})
	f.get(async, 3)
	f.await("the background work", func() bool { return f.stored(2) == "two" && f.ttl(3) <= client.Grace })
	require.Equal(f.t, "one", f.stored(1))
	require.NoError(f.t, logical.Set(ctx, 1, shop{"set"}))
	require.NoError(f.t, logical.Invalidate(ctx, 2))
	require.Equal(f.t, []string{"set", ""}, []string{f.stored(1), f.stored(2)})
	require.Empty(f.t, f.reported())
}

// addUser allows what the manual says that the client always needs, and more.
func addUser(t *testing.T, server *rig.RedisServer, name string, more ...string) {
	require.NoError(t, server.Client().ACLSetUser(t.Context(), name, append(more, "on", ">secret", "~shop:*", "~preheatd:lease:*",
		"+get", "+mget", "+set", "+setrange", "+del", "+pexpire", "+pexpireat", "+persist", "+pexpiretime", "+time", "+eval", "+evalsha")...).Err())
}

func TestDocumentedACLIsEnough(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	addUser(t, server, "app")
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), Username: "app", Password: "secret"})
	t.Cleanup(func() { require.NoError(t, rdb.Close()) })
	fixtureOn(t, server.Client()).useEveryCommand(rdb)
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	rdb := rig.Sentinel(t).Client()
	fixtureOn(t, rdb).useEveryCommand(rdb)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := rig.Cluster(t, 0)
	f := fixtureOn(t, connectCluster(t, cluster))
	f.useEveryCommand(f.rdb)

	// Readers and writers go on while the key's slot is half migrated.
	cache, to := f.open(client.Config{}), cluster.Nodes[0]
	if cluster.Owner(key(1)) == to {
		to = cluster.Nodes[1]
	}
	finish := cluster.BeginMove(cluster.Slot(key(1)), to)
	require.NoError(t, cache.Set(t.Context(), 1, shop{"moving"}))
	require.Equal(t, "moving", f.get(cache, 1).Value.Name)
	require.NoError(t, cache.Invalidate(t.Context(), 1))
	require.Equal(t, "one", f.get(cache, 1).Value.Name)
	finish()
	f.await("caching to resume", func() bool { return f.get(cache, 1).Found() && f.stored(1) == "one" })
}
