package follow

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestTakeoverLeavesNoSlotAndLosesNoCommit(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(2, time.Hour, rig.FollowedShops)
			first := start(r, "shops")
			r.Daemon("b")
			slot := slots(r)
			require.Len(t, strings.Split(slot, ","), 1)

			require.NoError(t, first.Signal(signal))
			r.Exec("UPDATE shop SET name = 'meanwhile'")
			r.AwaitShops(2, "meanwhile")
			r.Await("the first slot to go", func() bool { return !strings.Contains(slots(r), slot) })
			if signal == syscall.SIGSTOP {
				require.NoError(t, first.Signal(syscall.SIGCONT))
				first.AwaitLog("no longer following commits")
			}
			r.Await("the other replica to follow", func() bool { return r.FollowReport().Follower == "b" })
			r.Exec("UPDATE shop SET name = 'after'")
			r.AwaitShops(2, "after")
		})
	}
}

func TestAFollowerThatStopsBeforeItStreamsLeavesNoSlot(t *testing.T) {
	t.Parallel()
	r, _ := private(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.MustRun("follow", "setup")
	open := r.Begin("UPDATE shop SET name = 'new'")

	killed := r.Daemon("a")
	awaitProblem(r, "shops", "transactions that are open")
	slot := slots(r)
	require.NotEmpty(t, slot)
	killed.Kill()
	r.Await("the killed follower's slot to go", func() bool { return slots(r) == "" })

	frozen := r.Daemon("b")
	r.Await("another slot", func() bool { return slots(r) != "" })
	require.NoError(t, frozen.Signal(syscall.SIGSTOP))
	require.NoError(t, open.Commit(t.Context()))
	r.Await("the frozen follower's slot to go", func() bool { return slots(r) == "" })
	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	r.AwaitShops(1, "new")
}

func TestTheSlotHoldsLittleLog(t *testing.T) {
	t.Parallel()
	r, postgres := private(t, "max_wal_size=32MB", "min_wal_size=32MB")
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.Exec("CREATE DATABASE busy")
	busy := strings.Replace(postgres.URL(), "/postgres?", "/busy?", 1)
	daemon := start(r, "shops")

	rig.Exec(t, busy, "CREATE TABLE filler AS SELECT generate_series(1, 10000)")
	written := value[string](r, "SELECT pg_current_wal_lsn()::text")
	r.Await("the slot of an idle database to move on", func() bool {
		r.Exec("CHECKPOINT") // a slot restarts at the records that these write
		return value[bool](r, "SELECT restart_lsn >= $1::text::pg_lsn FROM pg_replication_slots", written)
	})

	slot, open := slots(r), r.Begin("UPDATE shop SET name = 'new'")
	for range 10 {
		rig.Exec(t, busy, "INSERT INTO filler VALUES (1); SELECT pg_switch_wal()")
	}
	daemon.AwaitLog("the slot was given up")
	r.Await("the slot to go", func() bool { return slots(r) != slot })
	require.NoError(t, open.Commit(t.Context()))
	r.AwaitShops(1, "new")
}

func TestReconnectsCauseFewReloads(t *testing.T) {
	t.Parallel()
	r, postgres := private(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	daemon := start(r, "shops")
	const reconnects = 8
	began := time.Now()
	for i := range reconnects {
		r.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_replication")
		r.Await("a reconnect", func() bool { return starts(daemon) > i+1 })
	}
	// The gaps double from a quarter of a second.
	allowed := 2
	for gap, spent := time.Second/2, time.Second/2; spent < time.Since(began); gap, spent = 2*gap, spent+2*gap {
		allowed++
	}
	require.LessOrEqual(t, strings.Count(daemon.Stderr(), "requested a reload"), allowed)

	postgres.Restart() // which waits for the replication connection to end
	rig.Exec(t, r.PostgresURL, "UPDATE shop SET name = 'new'")
	r.AwaitShops(1, "new")
}

func TestAFollowerThatIsCutOffSaysSoAndCatchesUp(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.MustRun("follow", "setup")
	proxy := rig.Proxy(t, r.PostgresURL)
	r.Daemon("a", "--follow-url", proxy.URL())
	awaitRest(r, "shops")

	proxy.BlackHole()
	r.Exec("UPDATE shop SET name = 'meanwhile'")
	r.Await("a problem, and no slot", func() bool { return r.FollowReport().Problems["shops"] != "" && slots(r) == "" })
	require.Equal(t, "old", r.Envelope("shop:1").Name())
	proxy.Cut()
	proxy.Heal()
	r.AwaitShops(1, "meanwhile")
}

func TestAReplicaThatCannotFollowMakesWay(t *testing.T) {
	t.Parallel()
	for database, cause := range map[string]string{"absent": `database "absent" does not exist`, "postgres": "there is no table"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(1, time.Hour, rig.FollowedShops)
			r.MustRun("follow", "setup")
			lost := r.Daemon("a", "--log-level", "debug", "--follow-url", strings.Replace(r.PostgresURL, r.DB.Config().ConnConfig.Database, database, 1))
			awaitProblem(r, "shops", cause)

			// Alone, it keeps trying, and the cause stays on show.
			r.Await("a second election", func() bool {
				require.Contains(t, r.FollowReport().Problems["shops"], cause)
				return strings.Count(lost.Stderr(), "elected to follow commits") > 1
			})

			r.Daemon("b")
			awaitRest(r, "shops")
			require.Equal(t, "b", r.FollowReport().Follower)
			r.Rename("new")
			r.AwaitShops(1, "new")
		})
	}
}
