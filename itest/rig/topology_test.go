package rig

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

func TestPgBouncerLosesPreparedStatements(t *testing.T) {
	t.Parallel()
	database := Database(t)
	Exec(t, database, "CREATE TABLE shop AS SELECT 42 AS id")
	pooled := PgBouncer(t, database, "default_pool_size=1").URL()
	require.Equal(t, 42, Value[int](t, pooled, "SELECT id FROM shop"))

	// Both clients get the one server connection, and nothing keeps them apart.
	require.NoError(t, withConn(Patience, pooled, func(ctx context.Context, first *pgx.Conn) error {
		_, err := first.Prepare(ctx, "shops", "SELECT 1")
		require.NoError(t, err)
		return withConn(Patience, pooled, func(ctx context.Context, second *pgx.Conn) error {
			_, err := second.Prepare(ctx, "shops", "SELECT 2")
			var clash *pgconn.PgError
			require.ErrorAs(t, err, &clash)
			require.Equal(t, "42P05", clash.Code)
			return nil
		})
	}))
}

func TestClusterMovesASlotAndFailsOver(t *testing.T) {
	t.Parallel()
	cluster := Cluster(t, 1)
	const key = "shop:1"
	require.NoError(t, cluster.Client().Set(t.Context(), key, "open", 0).Err())
	require.Len(t, cluster.Masters(), 3)

	from, target := cluster.Owner(key), 0
	if from == cluster.Nodes[0] {
		target = 1
	}
	to, replica := cluster.Nodes[target], cluster.Nodes[target+3]
	finish := cluster.BeginMove(cluster.Slot(key), to)
	_, redirected := redis.IsAskError(from.Client().Get(t.Context(), key).Err())
	require.True(t, redirected)
	finish()
	require.Same(t, to, cluster.Owner(key))
	require.Equal(t, "open", to.Client().Get(t.Context(), key).Val())

	replica.CatchUp(to)
	require.Same(t, replica, cluster.Failover(to))
	require.Equal(t, "open", replica.Client().Get(t.Context(), key).Val())

	to.Restart()
	to.awaitMasterLink()
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	group := Sentinel(t)
	master, replica := group.Nodes[0], group.Nodes[1]
	require.Same(t, master, group.Master())
	require.NoError(t, group.Client().Set(t.Context(), "shop:1", "open", 0).Err())
	replica.CatchUp(master)

	require.Same(t, replica, group.Failover())
	require.Equal(t, "open", group.Client().Get(t.Context(), "shop:1").Val())
}

func TestRedisDemandsAClientCertificate(t *testing.T) {
	t.Parallel()
	authority := CA(t)
	server := authority.Redis()
	require.NoError(t, server.Client().Ping(t.Context()).Err())

	config := authority.ClientConfig()
	config.Certificates = nil
	anonymous := redis.NewClient(&redis.Options{Addr: server.Addr(), TLSConfig: config, MaxRetries: -1})
	require.Error(t, anonymous.Ping(t.Context()).Err())
	require.NoError(t, anonymous.Close())
}

func TestPostgresDemandsAClientCertificate(t *testing.T) {
	t.Parallel()
	server := CA(t).Postgres()
	require.Equal(t, "/CN=client", Value[string](t, server.URL(), "SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid()"))

	anonymous := parseURL(t, server.URL())
	anonymous.RawQuery = "sslmode=require"
	_, err := pgx.Connect(t.Context(), anonymous.String())
	var refusal *pgconn.PgError
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, "28000", refusal.Code)
}
