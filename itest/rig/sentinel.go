package rig

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// MasterName is the name under which the sentinels know the master.
const MasterName = "main"

const (
	sentinelCount  = 3
	sentinelConfig = `sentinel monitor %[1]s 127.0.0.1 %[2]d 2
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 3000
`
)

// SentinelGroup is one test's master, its replica, and three sentinels.
type SentinelGroup struct {
	Nodes     []*RedisServer // the first master, then its replica
	Sentinels []*RedisServer
	t         testing.TB
	client    *redis.Client
}

// Sentinel starts a SentinelGroup, and returns once it is able to fail over.
// args go to the master and the replica.
func Sentinel(t testing.TB, args ...string) *SentinelGroup {
	t.Helper()
	master := Redis(t, args...)
	g := &SentinelGroup{t: t, Nodes: []*RedisServer{master, master.Replica(args...)}}
	var addrs []string
	for range sentinelCount {
		sentinel := startSentinel(t, master)
		g.Sentinels, addrs = append(g.Sentinels, sentinel), append(addrs, sentinel.Addr())
	}
	for _, sentinel := range g.Sentinels {
		Eventually(t, Patience, sentinel.Addr()+" knows the whole group", func() bool {
			return strings.HasSuffix(sentinel.Info("master0"), fmt.Sprintf("slaves=1,sentinels=%d", sentinelCount))
		})
	}
	g.client = redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: MasterName, SentinelAddrs: addrs, ContextTimeoutEnabled: true,
	})
	t.Cleanup(func() { _ = g.client.Close() })
	return g
}

func startSentinel(t testing.TB, master *RedisServer) *RedisServer {
	t.Helper()
	spec := redisSpec("--sentinel")
	redisCommand := spec.Command
	spec.Name, spec.ReadyLog = "Sentinel", "+monitor master"
	spec.Files = map[string]string{"sentinel.conf": fmt.Sprintf(sentinelConfig, MasterName, master.Port)}
	spec.Command = func(port int) []string { return slices.Insert(redisCommand(port), 1, "sentinel.conf") }
	sentinel := startRedis(t, spec, nil)
	// Sentinels meet, and hear of a failover, by messages sent every 2 s.
	require.NoError(t, sentinel.client.Do(context.Background(), "sentinel", "debug", "publish-period", 200).Err())
	return sentinel
}

// URL names the first sentinel and the master.
func (g *SentinelGroup) URL() string { return g.Sentinels[0].URL() + "?master_name=" + MasterName }

// Client follows the master. The test need not close it.
func (g *SentinelGroup) Client() *redis.Client { return g.client }

// Master returns the node that the first running sentinel calls the master.
func (g *SentinelGroup) Master() *RedisServer {
	return g.masterSeenBy(g.Sentinels[slices.IndexFunc(g.Sentinels, (*RedisServer).Running)])
}

func (g *SentinelGroup) masterSeenBy(sentinel *RedisServer) *RedisServer {
	addr, _ := sentinel.client.Do(context.Background(), "sentinel", "get-master-addr-by-name", MasterName).StringSlice()
	for _, node := range g.Nodes {
		if len(addr) == 2 && node.Addr() == net.JoinHostPort(addr[0], addr[1]) {
			return node
		}
	}
	return nil
}

// Failover kills the master, and returns the new one once the sentinels agree.
func (g *SentinelGroup) Failover() *RedisServer {
	g.t.Helper()
	old := g.Master()
	old.Kill()
	for _, sentinel := range g.Sentinels {
		Eventually(g.t, Patience, sentinel.Addr()+" names a new master", func() bool {
			if !sentinel.Running() {
				return true
			}
			master := g.masterSeenBy(sentinel)
			return master != nil && master != old && master.Info("role") == "master"
		})
	}
	return g.Master()
}
