package follow

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestAStandbyAsTheSource(t *testing.T) {
	t.Parallel()
	r, primary := private(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.MustRun("follow", "setup")
	standby := primary.Standby()
	require.Contains(t, r.Run("follow", "setup", "--source-url", standby.URL()).Stderr, "set --follow-url to its primary")
	proxy := rig.Proxy(t, standby.URL())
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
	r.PostgresURL = rig.PgBouncer(t, direct).URL()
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

func TestADeadClusterNodeHoldsUpOnlyItsOwnIDs(t *testing.T) {
	t.Parallel()
	for _, lostKey := range []string{"preheatd:follow:lock", "preheatd:reloads"} {
		t.Run(lostKey, func(t *testing.T) {
			t.Parallel()
			const shops = 12
			cluster := rig.Cluster(t, 0, "--cluster-require-full-coverage", "no")
			r := rig.On(t, rig.Database(t), cluster.URL(), cluster.Client())
			r.Shops(shops, time.Hour, "follow = '{public.shop.id, public.tag.id}'")
			r.Exec("CREATE TABLE tag (id int PRIMARY KEY)")
			r.MustRun("follow", "setup")
			daemon := r.Daemon("a")
			r.AwaitFollowing("shops")
			r.AwaitSettled(shops)
			check := byHints(r, "shops")
			r.Rename("whole")
			r.AwaitShops(shops, "whole")
			check()

			dead := cluster.Owner(lostKey)
			alive := cluster.Nodes[(slices.Index(cluster.Nodes, dead)+1)%3]
			shopOn := func(node *rig.RedisServer) int {
				return 1 + slices.IndexFunc(rig.ShopKeys(shops), func(key string) bool { return cluster.Owner(key) == node })
			}
			deadShop, liveShop, liveNode := shopOn(dead), shopOn(alive), *r
			liveNode.Redis = alive.Client()
			require.NoError(t, dead.Signal(syscall.SIGSTOP))
			for _, pattern := range []string{"preheatd:spare*", "preheatd:*follow:lock"} {
				r.Await(pattern+" on a live node", func() bool {
					return slices.ContainsFunc(cluster.Nodes, func(node *rig.RedisServer) bool {
						return node != dead && len(node.Client().Keys(t.Context(), pattern).Val()) > 0
					})
				})
			}
			renameLiveShop := func(name string) {
				r.Exec("UPDATE shop SET name = $1 WHERE id = $2", name, liveShop)
				awaitName(&liveNode, rig.ShopKeys(shops)[liveShop-1], name)
			}
			renameLiveShop("live")

			// Neither a reload that is owed nor a commit on a lost key starts the list over.
			before := starts(daemon)
			r.Exec("TRUNCATE tag")
			r.Exec("UPDATE shop SET name = 'held' WHERE id = $1", deadShop)
			r.Throughout(5*time.Second, "following goes on", func() bool { return starts(daemon) == before })
			renameLiveShop("still live")
			require.NotContains(t, daemon.Stderr(), "could not be refreshed")

			require.NoError(t, dead.Signal(syscall.SIGCONT))
			awaitName(r, rig.ShopKeys(shops)[deadShop-1], "held")
			r.AwaitFollowing("shops")
		})
	}
}
