package follow

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// hide commits sql so that it is in the log, and waits for a synchronous standby
// that never comes. No snapshot shows it until reveal is called.
func hide(r *rig.Rig, sql string) (reveal func()) {
	tx := r.Begin("SET LOCAL synchronous_commit = on; " + sql)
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
	proxy := rig.Proxy(t, r.PostgresURL)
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
