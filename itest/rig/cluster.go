package rig

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

const (
	clusterMasters = 3
	clusterSlots   = 16384
)

// RedisCluster is one test's Redis Cluster.
type RedisCluster struct {
	// Nodes holds the three first masters, then their replicas.
	Nodes  []*RedisServer
	t      testing.TB
	ids    map[*RedisServer]string
	client *redis.ClusterClient
}

// Cluster starts three masters that share the slots evenly, each with the
// given number of replicas. args go to every node.
func Cluster(t testing.TB, replicas int, args ...string) *RedisCluster {
	t.Helper()
	ctx := context.Background()
	c := &RedisCluster{t: t, ids: map[*RedisServer]string{}}
	var addrs []string
	for i := range clusterMasters * (1 + replicas) {
		node := Redis(t, append([]string{
			"--cluster-enabled", "yes", "--cluster-node-timeout", "1500", "--repl-ping-replica-period", "1",
			"--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no",
		}, args...)...)
		id, err := node.client.ClusterMyID(ctx).Result()
		require.NoError(t, err)
		require.NoError(t, node.client.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		if i < clusterMasters {
			first, next := i*clusterSlots/clusterMasters, (i+1)*clusterSlots/clusterMasters
			require.NoError(t, node.client.Do(ctx, "cluster", "addslotsrange", first, next-1).Err())
		}
		for _, earlier := range c.Nodes {
			require.NoError(t, node.client.ClusterMeet(ctx, loopback, strconv.Itoa(earlier.Port)).Err())
		}
		c.Nodes, c.ids[node], addrs = append(c.Nodes, node), id, append(addrs, node.Addr())
	}
	c.attachReplicas()
	c.AwaitHealthy()
	c.client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = c.client.Close() })
	return c
}

func (c *RedisCluster) attachReplicas() {
	c.t.Helper()
	ctx := context.Background()
	replicas := c.Nodes[clusterMasters:]
	for i, replica := range replicas {
		Eventually(c.t, Patience, replica.Addr()+" knows its master", func() bool {
			return replica.client.ClusterReplicate(ctx, c.ids[c.Nodes[i%clusterMasters]]).Err() == nil
		})
	}
	for _, replica := range replicas {
		replica.awaitMasterLink()
	}
	// A master votes only for a node that it knows to be a replica.
	c.awaitEveryNode("knows the replicas", func(node *RedisServer) bool {
		return strings.Count(node.client.ClusterNodes(ctx).Val(), "slave ") == len(replicas)
	})
}

// URL names one seed node: the first.
func (c *RedisCluster) URL() string { return c.Nodes[0].URL() }

// Client is a client of the whole cluster. The test need not close it.
func (c *RedisCluster) Client() *redis.ClusterClient { return c.client }

// Masters returns the masters that are running.
func (c *RedisCluster) Masters() []*RedisServer {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node *RedisServer) bool { return node.Info("role") != "master" })
}

// Slot returns the hash slot of key.
func (c *RedisCluster) Slot(key string) int {
	c.t.Helper()
	slot, err := c.running()[0].client.ClusterKeySlot(context.Background(), key).Result()
	require.NoError(c.t, err)
	return int(slot)
}

// Owner returns the master that serves key.
func (c *RedisCluster) Owner(key string) *RedisServer {
	c.t.Helper()
	return c.slotOwner(c.Slot(key))
}

func (c *RedisCluster) slotOwner(slot int) *RedisServer {
	c.t.Helper()
	owner := c.ownerSeenBy(c.running()[0], slot)
	require.NotNil(c.t, owner, "no node serves slot %d", slot)
	return owner
}

func (c *RedisCluster) ownerSeenBy(viewer *RedisServer, slot int) *RedisServer {
	for _, span := range slotsSeenBy(viewer) {
		for node, id := range c.ids {
			if span.Start <= slot && slot <= span.End && span.Nodes[0].ID == id {
				return node
			}
		}
	}
	return nil
}

// Proxy puts a FaultProxy between a node and the cluster's clients.
func (c *RedisCluster) Proxy(node *RedisServer) *FaultProxy {
	c.t.Helper()
	proxy := Proxy(c.t, node.URL())
	port := parseURL(c.t, proxy.URL()).Port()
	require.NoError(c.t, node.client.ConfigSet(context.Background(), "cluster-announce-port", port).Err())
	c.awaitEveryNode("knows the proxy", func(viewer *RedisServer) bool {
		return strings.Contains(viewer.client.ClusterNodes(context.Background()).Val(), proxy.Addr()+"@")
	})
	return proxy
}

// BeginMove moves a slot's keys, but not yet the slot, so that their clients
// are redirected by ASK until finish is called.
func (c *RedisCluster) BeginMove(slot int, to *RedisServer) (finish func()) {
	c.t.Helper()
	ctx := context.Background()
	from := c.slotOwner(slot)
	setSlot := func(node *RedisServer, state string, other *RedisServer) {
		require.NoError(c.t, node.client.Do(ctx, "cluster", "setslot", slot, state, c.ids[other]).Err())
	}
	setSlot(to, "importing", from)
	setSlot(from, "migrating", to)
	for {
		keys, err := from.client.ClusterGetKeysInSlot(ctx, slot, 1).Result()
		require.NoError(c.t, err)
		if len(keys) == 0 {
			break
		}
		require.NoError(c.t, from.client.Migrate(ctx, loopback, strconv.Itoa(to.Port), keys[0], 0, Patience).Err())
	}
	return func() {
		setSlot(to, "node", to)
		for _, master := range c.Masters() {
			setSlot(master, "node", to)
		}
		c.awaitEveryNode("knows the slot's new owner", func(node *RedisServer) bool { return c.ownerSeenBy(node, slot) == to })
	}
}

// Failover kills a master, and returns the replica that took its place.
func (c *RedisCluster) Failover(master *RedisServer) *RedisServer {
	c.t.Helper()
	spans := slotsSeenBy(master)
	own := slices.IndexFunc(spans, func(span redis.ClusterSlot) bool { return span.Nodes[0].ID == c.ids[master] })
	require.GreaterOrEqual(c.t, own, 0, "%s serves no slot", master.Addr())
	master.Kill()
	c.AwaitHealthy()
	return c.slotOwner(spans[own].Start)
}

// AwaitHealthy returns once every running node sees every slot served by a
// running master.
func (c *RedisCluster) AwaitHealthy() {
	c.t.Helper()
	ctx := context.Background()
	c.awaitEveryNode("sees a healthy cluster", func(node *RedisServer) bool {
		running := c.running()
		for _, span := range slotsSeenBy(node) {
			if !slices.ContainsFunc(running, func(n *RedisServer) bool { return c.ids[n] == span.Nodes[0].ID }) {
				return false
			}
		}
		return strings.Contains(node.client.ClusterInfo(ctx).Val(), "cluster_state:ok")
	})
}

func (c *RedisCluster) awaitEveryNode(what string, cond func(*RedisServer) bool) {
	c.t.Helper()
	for _, node := range c.running() {
		Eventually(c.t, Patience, node.Addr()+" "+what, func() bool { return cond(node) })
	}
}

func (c *RedisCluster) running() []*RedisServer {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node *RedisServer) bool { return !node.Running() })
}

func slotsSeenBy(node *RedisServer) []redis.ClusterSlot {
	return node.client.ClusterSlots(context.Background()).Val() //nolint:staticcheck // go-redis routes by this view
}
