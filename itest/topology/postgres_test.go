package topology

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	const shops = 200
	r := rig.New(t)
	r.PostgresURL = rig.PgBouncer(t, r.PostgresURL, "default_pool_size=3").URL()
	r.Shops(shops, 2*time.Second, "query = 'SELECT * FROM shop WHERE id = ANY($1)'", "ids_query = 'SELECT id FROM shop'", "shards = 4")
	replicas := []*rig.Process{r.Daemon("a"), r.Daemon("b")}
	r.AwaitShops(shops, "old")
	r.MustRun(warmShops...)

	r.Exec("ALTER TABLE shop ADD COLUMN city text DEFAULT 'Oslo'")
	requireRefreshes(r, shops, "new")
	require.Contains(t, r.Get("shop:1"), "Oslo")
	for _, replica := range replicas {
		require.NotRegexp(t, "SQLSTATE|failed", replica.Stderr())
	}
	for range 6 { // round robin: each server connection in turn
		require.Equal(t, "0 off", rig.Value[string](t, r.PostgresURL,
			"SELECT current_setting('statement_timeout') || ' ' || current_setting('transaction_read_only')"), "a setting leaked to the pooler's other clients")
	}
}

func TestMigrateFromSeveralProcesses(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"direct", "PgBouncer"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			const processes = 4
			r := rig.On(t, rig.Database(t), "", nil)
			r.Exec("DROP SCHEMA preheat CASCADE")
			if way == "PgBouncer" {
				r.PostgresURL = rig.PgBouncer(t, r.PostgresURL).URL()
			}
			// An uncommitted schema of the same name holds the first back until all have begun.
			blocker := r.Begin("CREATE SCHEMA preheat")
			var migrations []*rig.Process
			for range processes {
				migrations = append(migrations, r.Start("migrate"))
			}
			r.Await("all to be waiting", func() bool { return backends(r, "wait_event_type = 'Lock'") == processes })
			require.NoError(t, blocker.Rollback(t.Context()))

			var output string
			for _, migration := range migrations {
				output += migration.Succeed()
			}
			require.Equal(t, 1, strings.Count(output, "Migrated"), output)
			require.Zero(t, backends(r, "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')"), "a lock was left in the pooler")
			r.Shops(1, time.Hour)
		})
	}
}

// backends counts preheatd's connections that meet a condition on pg_stat_activity.
func backends(r *rig.Rig, condition string) (count int) {
	require.NoError(r.T, r.DB.QueryRow(r.T.Context(), `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND application_name = 'preheatd' AND `+condition).Scan(&count))
	return count
}

func TestMaxDBConnsBoundsConnections(t *testing.T) {
	t.Parallel()
	for _, pools := range []string{"shared", "source"} {
		t.Run(pools, func(t *testing.T) {
			t.Parallel()
			const shops, limit = 400, 3
			r := rig.New(t)
			r.Shops(shops, 2*time.Second, "shards = 8", "query = 'SELECT id, name FROM shop, pg_sleep(0.05) WHERE id = ANY($1)'")
			if pools == "source" {
				r.Env = []string{"PREHEATD_SOURCE_URL=" + r.PostgresURL}
			}
			r.Daemon("a", "--max-db-conns", fmt.Sprint(limit))
			r.AwaitShops(shops, "old")
			most := 0
			r.Throughout(2*time.Second, "the limit holds", func() bool {
				most = max(most, backends(r, "true"))
				return most <= limit
			})
			require.Equal(t, limit, most, "the lists ask for more than the limit")
		})
	}
}
