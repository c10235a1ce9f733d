package ops

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/itest/rig"
)

type listStatus struct {
	Name, State                                       string
	Runners                                           []string
	Keys, Checked, Missing, Overdue, Foreign, Failing int
	Sample, Throttled                                 bool
	ETA                                               float64   `json:"eta_seconds"`
	LastSuccess                                       time.Time `json:"last_success"`
	LastError                                         string    `json:"last_error"`
	Broken                                            string
	Following                                         *bool
	FollowProblem                                     string `json:"follow_problem"`
	Troubles                                          []struct{ ID, Cause string }
}

func statusOf(r *rig.Rig, list string) listStatus {
	r.T.Helper()
	var result struct{ Lists []listStatus }
	require.NoError(r.T, json.Unmarshal([]byte(r.MustRun("status", "--json", "--list", list)), &result))
	require.Len(r.T, result.Lists, 1)
	return result.Lists[0]
}

func awaitStatus(r *rig.Rig, list, what string, holds func(listStatus) bool) (status listStatus) {
	r.T.Helper()
	pace := time.NewTicker(rig.Tick) // each look is a process, and reports change once a tick
	defer pace.Stop()
	r.Await(list+" to be "+what, func() bool {
		<-pace.C
		status = statusOf(r, list)
		return holds(status)
	})
	return status
}

func awaitState(r *rig.Rig, list, state string) listStatus {
	r.T.Helper()
	return awaitStatus(r, list, state, func(s listStatus) bool { return s.State == state })
}

// addList registers a list with the ids from 1 to n. Its keys begin with its name.
func addList(r *rig.Rig, name, query string, n int) {
	r.T.Helper()
	r.Exec(`WITH list AS (INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ($1, $1 || ':*', $2, '1 hour'))
		INSERT INTO preheat.hot_keys (list, id) SELECT $1, id::text FROM generate_series(1, $3::int) id`, name, query, n)
}

func TestStatusCountsFromRedisWithoutARunner(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	require.Contains(t, r.MustRun("status"), "No lists are registered")
	require.JSONEq(t, `{"lists":[],"runs":[]}`, r.MustRun("status", "--json"))

	r.Shops(10, time.Hour)
	r.Set("shop:1", rig.AppEnvelope(1, "fresh", time.Now().Add(time.Hour)), 0)
	r.Set("shop:2", rig.AppEnvelope(2, "late", time.Now().Add(-time.Minute)), 0)
	r.Set("shop:3", "another format", 0)
	require.NoError(t, r.Redis.HSet(t.Context(), "shop:4", "another", "type").Err())
	s := statusOf(r, "shops")
	require.Equal(t, "no runner", s.State)
	require.Equal(t, []int{10, 10, 6, 1, 2}, []int{s.Keys, s.Checked, s.Missing, s.Overdue, s.Foreign})
	require.False(t, s.Sample)
	require.Regexp(t, `shops +no runner +- +10 +6 +1 +2 +0 +never\n`, r.MustRun("status"))

	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT generate_series(6, 15)'")
	s = statusOf(r, "shops")
	require.Equal(t, []int{15, 15, 11}, []int{s.Keys, s.Checked, s.Missing})

	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT generate_series(1, 5000)'")
	require.Contains(t, r.MustRun("status"), "a sample: 1,000 of 1,001+ keys")

	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT id FROM nowhere'")
	require.Contains(t, statusOf(r, "shops").Broken, "nowhere")

	addList(r, "large", rig.ShopQuery, 5000)
	s = statusOf(r, "large")
	require.Equal(t, []int{5000, 1000, 1000}, []int{s.Keys, s.Checked, s.Missing})
	require.True(t, s.Sample)

	r.Exec("INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ('one', 'one', 'SELECT 1 AS n', '1 hour')")
	s = statusOf(r, "one")
	require.Equal(t, []int{1, 1}, []int{s.Keys, s.Missing})

	result := r.Run("status", "--list", "nothing")
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "no such list")
}

func TestUnreadableKeysHideNoOtherList(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(10, time.Hour)
	addList(r, "denied", rig.ShopQuery, 5)
	require.NoError(t, r.Redis.ACLSetUser(t.Context(), "narrow", "on", ">pass", "~preheatd:*", "~shop:*", "+@all").Err())
	r.RedisURL = rig.WithUser(t, r.RedisURL, url.UserPassword("narrow", "pass"))
	require.Regexp(t, `(?s)denied +no runner +- +5 +- +- +- .*shops +no runner +- +10 +10 .*Some keys cannot be read: .*NOPERM`, r.MustRun("status"))
}

func TestStatusSumsShardsAndOutlivesTheRunners(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(200, time.Hour, "shards = 4")
	a, b := r.Daemon("a"), r.Daemon("b")
	s := awaitStatus(r, "shops", "healthy on both", func(s listStatus) bool {
		return s.State == "healthy" && slices.Equal(s.Runners, []string{"a", "b"})
	})
	require.Equal(t, []int{200, 0}, []int{s.Keys, s.Missing})
	require.WithinDuration(t, time.Now(), s.LastSuccess, 2*rig.Patience)

	a.Kill()
	require.NoError(t, b.Signal(syscall.SIGTERM))
	s = awaitStatus(r, "shops", "left alone", func(s listStatus) bool { return len(s.Runners) == 0 })
	require.Equal(t, "no runner", s.State)
	require.NotZero(t, s.LastSuccess)

	r.Exec("UPDATE preheat.lists SET paused = true")
	r.Del("shop:7")
	s = statusOf(r, "shops")
	require.Equal(t, "paused", s.State)
	require.Equal(t, []int{200, 1}, []int{s.Keys, s.Missing})
}

func TestStatusGivesAnETAWhileRefilling(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(5000, time.Hour, "max_keys_per_second = 50")
	r.Daemon("a")
	// Each key is loaded twice, at 50 a second.
	s := awaitStatus(r, "shops", "done in about 200 s", func(s listStatus) bool { return s.Throttled && s.ETA > 150 && s.ETA < 300 })
	require.Equal(t, "refilling", s.State)
	require.Regexp(t, `Held to its cap of 50 keys a second.\n  ETA \d+m`, r.MustRun("status"))
}

func TestStatusShowsErrorsWholeAndAsText(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(5, time.Hour)
	r.Exec(`UPDATE shop SET name = CASE id WHEN 3 THEN E'bad\n\x1b[2Jrow' ELSE '1' END`)
	addList(r, "casts", "SELECT id, name::int FROM shop WHERE id = ANY($1)", 5)
	addList(r, "typo", "SELECT id FROM shpo WHERE id = ANY($1)", 5)
	r.Daemon("a")
	s := awaitStatus(r, "casts", "failing for one id", func(s listStatus) bool { return s.Failing == 1 })
	require.Equal(t, "failing", s.State)
	require.Contains(t, s.LastError, "bad\n\x1b[2Jrow")
	require.Equal(t, "3", s.Troubles[0].ID)
	require.Contains(t, awaitState(r, "typo", "broken").Broken, `relation "shpo" does not exist`)
	awaitState(r, "shops", "healthy")

	text := r.MustRun("status")
	require.Regexp(t, `^LIST.*\ntypo +broken.*\ncasts +failing.*\nshops +healthy`, text)
	require.Contains(t, text, `bad\n\u001b[2Jrow`)
	require.NotContains(t, text, "\x1b")
}

func TestStatusShowsTheLatestRuns(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour)
	registry := hotkeys.NewRegistry(r.DB)
	for n := 1; n <= 7; n++ {
		id, err := registry.StartRun(t.Context(), "shops", fmt.Sprint("warm --ids ", n), "ops@bastion")
		require.NoError(t, err)
		if n < 7 {
			require.NoError(t, registry.FinishRun(t.Context(), id, "1 changed"))
		}
	}
	text := r.MustRun("status")
	require.Regexp(t, `ops@bastion +- +warm --ids 7 +still running, or killed\n.*warm --ids 6 +1 changed\n`, text)
	require.Equal(t, 5, strings.Count(text, "ops@bastion"))
	require.Equal(t, 7, strings.Count(r.MustRun("status", "--runs", "100"), "ops@bastion"))
}
