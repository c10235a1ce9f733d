package ops

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func awaitMetric(r *rig.Rig, p *rig.Process, series string, value float64) {
	r.T.Helper()
	r.Await(series, func() bool { return p.Metric(series) == value })
}

func TestMetricsFollowAListsLife(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(20, time.Hour, "paused = true")
	r.Set("shop:1", "another format", 0)
	a := r.Daemon("a")
	awaitMetric(r, a, `preheatd_list_paused{list="shops"}`, 1)
	require.Zero(t, a.Metric(`preheatd_list_locks_held{list="shops"}`))
	require.Zero(t, a.Metric(`preheatd_refreshes_total{list="shops",outcome="failed"}`))
	require.Zero(t, a.Metric(`preheatd_load_duration_seconds_count{list="shops"}`))

	r.Exec("UPDATE preheat.lists SET paused = false")
	awaitMetric(r, a, `preheatd_refreshes_total{list="shops",outcome="filled"}`, 19)
	awaitMetric(r, a, `preheatd_keys_foreign{list="shops"}`, 1)
	awaitMetric(r, a, `preheatd_keys_missing{list="shops"}`, 0)
	require.EqualValues(t, 20, a.Metric(`preheatd_keys{list="shops"}`))
	require.Positive(t, a.Metric(`preheatd_load_duration_seconds_sum{list="shops"}`))
	require.InDelta(t, time.Now().Unix(), a.Metric(`preheatd_last_success_timestamp_seconds{list="shops"}`), 60)

	b := r.Daemon("b")
	awaitMetric(r, b, `preheatd_list_shards{list="shops"}`, 1)
	r.Await("one lock holder", func() bool {
		return a.Metric(`preheatd_list_locks_held{list="shops"}`)+b.Metric(`preheatd_list_locks_held{list="shops"}`) == 1
	})

	r.Exec("DELETE FROM preheat.lists")
	for _, p := range []*rig.Process{a, b} {
		r.Await("the list's series to go", func() bool {
			status, body := p.Get("/metrics")
			return status == http.StatusOK && !strings.Contains(body, "shops")
		})
	}
}

func TestAListThatBreaksShowsAsBrokenAndOverdue(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(5, 2*time.Second)
	p := r.Daemon("a")
	r.AwaitShops(5, "old")
	r.Exec("ALTER TABLE shop RENAME TO gone")
	awaitMetric(r, p, `preheatd_list_broken{list="shops"}`, 1)
	awaitMetric(r, p, `preheatd_keys_overdue{list="shops"}`, 5)
	r.Exec("ALTER TABLE gone RENAME TO shop")
	awaitMetric(r, p, `preheatd_list_broken{list="shops"}`, 0)
	awaitMetric(r, p, `preheatd_keys_overdue{list="shops"}`, 0)
}

func TestAListThatIsNotFollowedSaysSoEverywhere(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(5, time.Hour, "follow = '{public.shop.id}'") // with no publication
	addList(r, "plain", rig.ShopQuery, 5)
	p := r.Daemon("a")
	s := awaitState(r, "shops", "not followed")
	require.Equal(t, new(false), s.Following)
	require.NotEmpty(t, s.FollowProblem)
	require.Contains(t, r.MustRun("status"), "Not followed because: ")
	require.Zero(t, p.Metric(`preheatd_list_following{list="shops"}`))
	awaitPath(r, p, "/", http.StatusOK, "Commits are not being followed")

	require.Nil(t, statusOf(r, "plain").Following)
	require.EqualValues(t, -1, p.Metric(`preheatd_list_following{list="plain"}`))

	r.MustRun("follow", "setup")
	awaitMetric(r, p, `preheatd_list_following{list="shops"}`, 1)
	require.Equal(t, new(true), awaitState(r, "shops", "healthy").Following)
}
