// Package rig gives tests and benchmarks real servers, proxies that fail, and the
// real preheatd binary. Functions start and reach single servers; a [Rig] joins a
// database, a Redis and the binary. A package's TestMain must call [Main].
package rig

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/migrations"
)

// Rig is a migrated database and a Redis.
type Rig struct {
	T                     testing.TB
	PostgresURL, RedisURL string // what the binary is given
	DB                    *pgxpool.Pool
	Redis                 redis.UniversalClient
	Env                   []string // more variables for the binary
}

// New returns a rig with a database and a Redis server of its own.
func New(t testing.TB) *Rig {
	t.Helper()
	return OnRedis(t, Redis(t))
}

// OnRedis is New on a Redis that the test has started.
func OnRedis(t testing.TB, server *RedisServer) *Rig {
	t.Helper()
	return On(t, Database(t), server.URL(), server.Client())
}

// On returns a rig on the given servers. To put a proxy or a pooler in the
// binary's way, change the rig's URLs afterwards.
func On(t testing.TB, postgresURL, redisURL string, client redis.UniversalClient) *Rig {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), postgresURL)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	_, _, err = migrations.Apply(t.Context(), pool)
	require.NoError(t, err)
	return &Rig{T: t, PostgresURL: postgresURL, RedisURL: redisURL, DB: pool, Redis: client}
}

// Exec runs SQL: several statements, if there are no arguments.
func (r *Rig) Exec(sql string, args ...any) {
	r.T.Helper()
	_, err := r.DB.Exec(r.T.Context(), sql, args...)
	require.NoError(r.T, err)
}

// Begin runs SQL in a transaction, which holds its locks until it or the test ends.
func (r *Rig) Begin(sql string) pgx.Tx {
	r.T.Helper()
	tx, err := r.DB.Begin(r.T.Context())
	require.NoError(r.T, err)
	r.T.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(r.T.Context(), sql)
	require.NoError(r.T, err)
	return tx
}

// Proxied puts a proxy in the place of a URL, such as &r.RedisURL.
func (r *Rig) Proxied(serverURL *string) *FaultProxy {
	r.T.Helper()
	proxy := Proxy(r.T, *serverURL)
	*serverURL = proxy.URL()
	return proxy
}
