package rig

import (
	"context"
	"crypto/tls"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

// RedisServer is one test's Redis. It is empty after a restart, unless it was told to SAVE.
type RedisServer struct {
	*Server
	client *redis.Client
}

// Redis starts a private Redis, with args added to its command line.
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	return startRedis(t, redisSpec(args...), nil)
}

// Client is a client of this server alone. The test need not close it.
func (r *RedisServer) Client() *redis.Client { return r.client }

func redisSpec(args ...string) throwaway.Spec {
	return throwaway.RedisSpec(append([]string{
		"--enable-debug-command", "local", "--repl-diskless-sync-delay", "0", "--shutdown-timeout", "0",
	}, args...)...)
}

func startRedis(t testing.TB, spec throwaway.Spec, tlsConfig *tls.Config) *RedisServer {
	t.Helper()
	server := startServer(t, spec)
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), TLSConfig: tlsConfig, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = client.Close() })
	return &RedisServer{Server: server, client: client}
}

// Info returns one field of INFO, or "" if the server does not give it.
func (r *RedisServer) Info(field string) string {
	if !r.Running() {
		return ""
	}
	for line := range strings.Lines(r.client.Info(context.Background()).Val()) {
		if value, found := strings.CutPrefix(line, field+":"); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Replica starts a replica of this server, and returns once the two are linked.
func (r *RedisServer) Replica(args ...string) *RedisServer {
	r.t.Helper()
	replica := Redis(r.t, append([]string{"--replicaof", loopback, strconv.Itoa(r.Port)}, args...)...)
	replica.awaitMasterLink()
	return replica
}

func (r *RedisServer) awaitMasterLink() {
	r.t.Helper()
	Eventually(r.t, Patience, r.Addr()+" is linked to its master", func() bool {
		return r.Info("master_link_status") == "up"
	})
}

// FallBehind cuts this replica off from its master for good, though both stay
// up. A failover then loses whatever the master acknowledges from now on.
func (r *RedisServer) FallBehind() {
	r.t.Helper()
	ctx := context.Background()
	require.NoError(r.t, r.client.ConfigSet(ctx, "masterauth", "not the master's").Err())
	require.NoError(r.t, r.client.ClientKillByFilter(ctx, "type", "master").Err())
}

// CatchUp returns once this replica has all that master has written so far.
func (r *RedisServer) CatchUp(master *RedisServer) {
	r.t.Helper()
	written, err := strconv.Atoi(master.Info("master_repl_offset"))
	require.NoError(r.t, err)
	Eventually(r.t, Patience, r.Addr()+" catches up with "+master.Addr(), func() bool {
		applied, err := strconv.Atoi(r.Info("slave_repl_offset"))
		return err == nil && applied >= written
	})
}
