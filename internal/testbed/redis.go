package testbed

import (
	"crypto/tls"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/throwaway"
)

// RedisServer is one test's Redis. It is empty after a restart.
type RedisServer struct {
	*Server
	client *redis.Client
}

// Redis starts a private Redis, with args added to its command line.
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	return startRedis(t, redisSpec(t, args...), nil)
}

// Client is a client of this server alone. The test need not close it.
func (r *RedisServer) Client() *redis.Client { return r.client }

func redisSpec(t testing.TB, args ...string) throwaway.Spec {
	t.Helper()
	spec, err := throwaway.RedisSpec(append([]string{
		"--enable-debug-command", "local", "--repl-diskless-sync-delay", "0", "--shutdown-timeout", "0",
	}, args...)...)
	require.NoError(t, err)
	return spec
}

func startRedis(t testing.TB, spec throwaway.Spec, tlsConfig *tls.Config) *RedisServer {
	t.Helper()
	server := startServer(t, spec)
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), TLSConfig: tlsConfig, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = client.Close() })
	return &RedisServer{Server: server, client: client}
}
