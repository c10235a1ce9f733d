package follow

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/testbed"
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
	open := begin(r, "UPDATE shop SET name = 'new'")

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

// hide commits sql so that it is in the log, and waits for a synchronous standby
// that never comes. No snapshot shows it until reveal is called.
func hide(r *rig.Rig, sql string) (reveal func()) {
	tx := begin(r, "SET LOCAL synchronous_commit = on; "+sql)
	committed := make(chan error, 1)
	go func() { committed <- tx.Commit(context.Background()) }()
	const waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	r.Await("the commit to wait", func() bool { return value[int](r, "SELECT count(*) "+waiting) == 1 })
	return func() {
		r.Exec("SELECT pg_cancel_backend(pid) " + waiting)
		require.NoError(r.T, <-committed)
	}
}

func TestACommitIsLoadedOnlyOnceItIsVisible(t *testing.T) {
	t.Parallel()
	// The standby has the name that the daemon's other connections have.
	r, _ := private(t, "synchronous_standby_names=preheatd", "synchronous_commit=local")
	r.Shops(2, time.Hour, rig.FollowedShops)
	r.Exec("CREATE TABLE tag (id int PRIMARY KEY, name text); INSERT INTO tag VALUES (1, 'old')")
	addList(r, "tag", "SELECT id, name FROM tag WHERE id = ANY($1)", []string{"public.tag.id"}, "1")
	start(r, "shops", "tag")
	defer byHints(r, "shops")()
	before, notYetReloaded := r.Get("shop:1"), byHints(r, "tag")

	reveal := hide(r, "UPDATE shop SET name = 'hidden' WHERE id = 1; TRUNCATE tag")
	r.Exec("UPDATE shop SET name = 'later' WHERE id = 2")
	awaitName(r, "shop:2", "later")
	require.Equal(t, before, r.Get("shop:1"))
	notYetReloaded()
	reveal()
	awaitName(r, "shop:1", "hidden")
	awaitGone(r, "tag:1")
}

func TestTheFollowerNeverReleasesASynchronousCommit(t *testing.T) {
	t.Parallel()
	r, _ := private(t, "synchronous_commit=local")
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.MustRun("follow", "setup")
	proxy := testbed.Proxy(t, r.PostgresURL)
	r.Daemon("a", "--follow-url", proxy.URL())
	r.AwaitFollowing("shops")

	// With its checks held up, the follower streams on and does not know of the change.
	check := proxy.HoldRequest("synchronous_standby_names")
	check.Await()
	r.Exec("ALTER SYSTEM SET synchronous_standby_names = '*'")
	r.Exec("SELECT pg_reload_conf()")
	r.Await("the setting to apply", func() bool { return value[string](r, "SHOW synchronous_standby_names") == "*" })
	reveal := hide(r, "UPDATE shop SET name = 'new'")
	for range 2 {
		since := value[time.Time](r, "SELECT now()")
		r.Await("a status message", func() bool { return value[bool](r, "SELECT reply_time > $1 IS TRUE FROM pg_stat_replication", since) })
	}
	r.Await("no synchronous standby", func() bool { return value[string](r, "SELECT sync_state FROM pg_stat_replication") == "async" })
	require.Equal(t, "old", value[string](r, "SELECT name FROM shop"))

	check.Release()
	awaitProblem(r, "shops", "synchronous_standby_names")
	r.Await("the slot to go", func() bool { return slots(r) == "" })
	reveal()
}

func TestTheSlotHoldsLittleLog(t *testing.T) {
	t.Parallel()
	r, postgres := private(t, "max_wal_size=32MB", "min_wal_size=32MB")
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.Exec("CREATE DATABASE busy")
	busy := strings.Replace(postgres.URL(), "/postgres?", "/busy?", 1)
	daemon := start(r, "shops")

	testbed.Exec(t, busy, "CREATE TABLE filler AS SELECT generate_series(1, 10000)")
	written := value[string](r, "SELECT pg_current_wal_lsn()::text")
	r.Await("the slot of an idle database to move on", func() bool {
		r.Exec("CHECKPOINT") // a slot restarts at the records that these write
		return value[bool](r, "SELECT restart_lsn >= $1::text::pg_lsn FROM pg_replication_slots", written)
	})

	slot, open := slots(r), begin(r, "UPDATE shop SET name = 'new'")
	for range 10 {
		testbed.Exec(t, busy, "INSERT INTO filler VALUES (1); SELECT pg_switch_wal()")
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
		r.Await("a reconnect", func() bool { return strings.Count(daemon.Stderr(), "\tfollowing commits") > i+1 })
	}
	// The gaps double from a quarter of a second.
	allowed := 2
	for gap, spent := time.Second/2, time.Second/2; spent < time.Since(began); gap, spent = 2*gap, spent+2*gap {
		allowed++
	}
	require.LessOrEqual(t, strings.Count(daemon.Stderr(), "requested a reload"), allowed)

	postgres.Restart() // which waits for the replication connection to end
	testbed.Exec(t, r.PostgresURL, "UPDATE shop SET name = 'new'")
	r.AwaitShops(1, "new")
}

func TestAFollowerThatIsCutOffSaysSoAndCatchesUp(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.MustRun("follow", "setup")
	proxy := testbed.Proxy(t, r.PostgresURL)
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

func TestAStandbyAsTheSource(t *testing.T) {
	t.Parallel()
	r, primary := private(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.MustRun("follow", "setup")
	standby := primary.Standby()
	require.Contains(t, r.Run("follow", "setup", "--source-url", standby.URL()).Stderr, "set --follow-url to its primary")
	proxy := testbed.Proxy(t, standby.URL())
	r.Daemon("a", "--source-url", proxy.URL(), "--follow-url", primary.URL())
	awaitRest(r, "shops")
	defer byHints(r, "shops")()

	standby.PauseReplay()
	asked := proxy.HoldReply("pg_last_wal_replay_lsn")
	r.Exec("UPDATE shop SET name = 'new'")
	asked.Await()
	asked.Release()
	standby.ResumeReplay()
	r.AwaitShops(1, "new")
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	direct := r.PostgresURL
	r.PostgresURL = testbed.PgBouncer(t, direct).URL()
	r.MustRun("follow", "setup")
	pooled := r.Daemon("a")
	r.Await("a refusal, or a PgBouncer that passes replication on", func() bool {
		report := r.FollowReport()
		return strings.Contains(report.Problems["shops"], "set --follow-url") || len(report.Lists) > 0
	})
	require.NoError(t, pooled.Signal(syscall.SIGTERM))
	pooled.Succeed()

	r.Daemon("b", "--follow-url", direct)
	awaitRest(r, "shops")
	r.Exec("UPDATE shop SET name = 'new'")
	r.AwaitShops(1, "new")
}
