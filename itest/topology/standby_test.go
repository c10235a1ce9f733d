package topology

import (
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// withStandby returns a rig whose list SQL runs on a standby. preheatd's role is no superuser.
func withStandby(t *testing.T, ttl time.Duration, settings ...string) (*rig.Rig, *rig.PostgresServer, *rig.Standby) {
	t.Parallel()
	primary, server := rig.Postgres(t, settings...), rig.Redis(t)
	r := rig.On(t, primary.URL(), server.URL(), server.Client())
	r.Shops(5, ttl)
	r.Exec(`CREATE ROLE plain LOGIN; GRANT USAGE ON SCHEMA preheat TO plain;
		GRANT ALL ON ALL TABLES IN SCHEMA preheat TO plain; GRANT SELECT ON shop TO plain`)
	standby := primary.Standby()
	r.PostgresURL = rig.WithUser(t, primary.URL(), url.User("plain"))
	r.Env = []string{"PREHEATD_SOURCE_URL=" + rig.WithUser(t, standby.URL(), url.User("plain"))}
	return r, primary, standby
}

func TestLaggingStandbyDelaysAndNeverWritesAnOlderRow(t *testing.T) {
	r, _, standby := withStandby(t, 2*time.Second)
	daemon := r.Daemon("a")
	r.AwaitShops(5, "old")
	r.AwaitSettled(5)

	standby.PauseReplay()
	r.Rename("new")
	written := rig.AppEnvelope(1, "new", time.Now()) // due at once
	r.Set("shop:1", written, time.Hour)
	r.Del("shop:2")
	daemon.AwaitLog("has not replayed the primary's latest commits within 5s")
	require.Equal(t, written, r.Get("shop:1"))
	require.Empty(t, r.Get("shop:2"))

	standby.ResumeReplay()
	r.AwaitShops(5, "new")

	rig.Exec(t, standby.URL(), "SELECT pg_promote()")
	rig.Exec(t, standby.URL(), "UPDATE shop SET name = 'promoted'")
	r.AwaitShops(5, "promoted")
}

func TestStandbyOfAnIdlePrimary(t *testing.T) {
	// Without the background writer, nothing flushes the end of the log by chance.
	r, _, _ := withStandby(t, 2*time.Second, "autovacuum=off")
	pauseProcess(r, "background writer")
	daemon := r.Daemon("a")
	r.AwaitShops(5, "old")

	r.Begin("UPDATE shop SET name = 'uncommitted' WHERE id = 1")
	r.Del("shop:1")
	r.AwaitShops(5, "old")
	require.NotContains(t, daemon.Stderr(), "failed")
}

// The commit is visible on the primary, and stays unflushed for as long as the test likes.
func TestStandbyWaitsForAsynchronousCommits(t *testing.T) {
	r, _, standby := withStandby(t, time.Hour, "synchronous_commit=off", "autovacuum=off", "wal_writer_delay=10ms")
	r.SetShops(5, "old")
	r.MustRun(warmShops...)
	standby.CatchUp()
	pauseProcess(r, "background writer")
	resume := pauseProcess(r, "walwriter")
	r.Rename("new")
	r.Del("shop:1")
	r.Daemon("a")
	r.Await("the runner to start on the key", func() bool { return r.ShardReport("shops", 0).Missing == 1 })
	r.Throughout(time.Second, "the older row is not written", func() bool { return r.Envelope("shop:1").Name() != "old" })

	resume()
	r.AwaitShops(1, "new")
}

// pauseProcess stops one of the primary's own processes, until the test ends at the latest.
func pauseProcess(r *rig.Rig, backendType string) (resume func()) {
	var pid int
	require.NoError(r.T, r.DB.QueryRow(r.T.Context(), "SELECT pid FROM pg_stat_activity WHERE backend_type = $1", backendType).Scan(&pid))
	// Stopped in its sleep, it holds no lock.
	r.Await("the "+backendType+" to be paused in its sleep", func() (asleep bool) {
		require.NoError(r.T, syscall.Kill(pid, syscall.SIGSTOP))
		require.NoError(r.T, r.DB.QueryRow(r.T.Context(), "SELECT coalesce(wait_event_type = 'Activity', false) FROM pg_stat_activity WHERE pid = $1", pid).Scan(&asleep))
		if !asleep {
			require.NoError(r.T, syscall.Kill(pid, syscall.SIGCONT))
		}
		return asleep
	})
	resume = func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	r.T.Cleanup(resume)
	return resume
}

func TestStandbyInTheWrongPlaceIsRefused(t *testing.T) {
	r, _, standby := withStandby(t, time.Hour)
	for _, command := range [][]string{{"migrate"}, warmShops, {"run", "--listen", "127.0.0.1:0"}} {
		result := r.Run(append(command, "--postgres-url", standby.URL())...)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, "--postgres-url must be the primary")
	}

	other := rig.New(t)
	other.Shops(5, time.Hour)
	result := other.Run(append(warmShops, "--source-url", standby.URL())...)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Output(), "standby of another server")
	require.Empty(t, other.Get("shop:1"))
}

// After a failover, a standby may have commits that the new primary never had, and lack the new primary's.
func TestStandbyAheadOfANewPrimaryIsRefused(t *testing.T) {
	r, primary, source := withStandby(t, time.Hour)
	promoted := primary.Standby()
	rig.Exec(t, promoted.URL(), "SELECT pg_promote()")
	rig.Exec(t, promoted.URL(), "UPDATE shop SET name = 'new'")
	r.Rename("lost")
	r.Exec("SELECT pg_switch_wal()") // leaps ahead, by up to 16 MB
	r.Rename("lost")
	source.CatchUp()

	result := r.Run(append(warmShops, "--postgres-url", promoted.URL())...)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Output(), "ahead of the primary")
	require.Empty(t, r.Get("shop:1"))
}
