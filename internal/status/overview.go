// Package status turns the registry and the runners' reports into each list's
// health, for the status command and the status page alike.
package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

// State is a list's health in a word.
type State string

// The states.
const (
	Broken      State = "broken"       // it cannot work until someone changes something
	NoRunner    State = "no runner"    // some shard has none
	Failing     State = "failing"      // refreshes fail, or something else has just failed
	Stale       State = "stale"        // keys are past their logical expiry
	Foreign     State = "foreign"      // keys hold values of another format
	NotFollowed State = "not followed" // commits arrive only with the ttl
	Refilling   State = "refilling"
	Unknown     State = "unknown" // the reports cannot be read
	Paused      State = "paused"
	Healthy     State = "healthy"
)

// States is every state, worst first.
var States = []State{Broken, NoRunner, Failing, Stale, Foreign, NotFollowed, Refilling, Unknown, Paused, Healthy}

const (
	// recentError is how long after an error a list counts as failing.
	recentError = 10 * time.Second
	// A list is refilling while more than one key in this many is. Fewer is the application's usual deletes.
	refillingOneIn = 100
)

// List is one list's health. Times are Redis's epoch milliseconds, and 0 for never.
type List struct {
	Definition hotkeys.List
	State      State
	Runners    []string
	Unrun      int // shards with no runner
	// Report sums the shards. Of one with no runner, it holds only the last success and error.
	coord.Report
	// Checked is how many keys the counts cover.
	Checked int
	// Unreadable is why a probe of the keys had to leave some out.
	Unreadable string
	// MoreKeys means that ids_query may give more than Keys.
	MoreKeys bool
	// ETA is how long catching up will take at the present rate, or 0.
	ETA time.Duration
	// FollowProblem says why commits that should be followed are not.
	FollowProblem string
}

// Overview is the health of lists at one moment, worst first.
type Overview struct {
	Now   int64
	Lists []List
}

// Read asks Redis for the lists' reports, and reads no cached key. If that fails, it
// returns what the registry alone can tell, with the error.
func Read(ctx context.Context, engine *rebuild.Engine, lists []hotkeys.List) (Overview, error) {
	var shards []coord.Shard
	for _, list := range lists {
		shards = append(shards, coord.ShardsOf(list.Name, list.Shards)...)
	}
	var reports []coord.Report
	var follow coord.FollowReport
	now, err := engine.Store.Now(ctx)
	if err == nil {
		reports, err = engine.Coord.Reports(ctx, shards)
	}
	if err == nil && slices.ContainsFunc(lists, WantsFollowing) {
		follow, err = engine.Coord.FollowReport(ctx)
	}

	overview := Overview{Now: now, Lists: make([]List, len(lists))}
	for i, list := range lists {
		if err != nil {
			overview.Lists[i] = List{Definition: list, State: Unknown}
			overview.Lists[i].expectKeys(0)
			continue
		}
		own := max(1, list.Shards)
		overview.Lists[i] = judge(list, reports[:own], follow, now)
		reports = reports[own:]
	}
	slices.SortStableFunc(overview.Lists, func(a, b List) int {
		return slices.Index(States, a.State) - slices.Index(States, b.State)
	})
	return overview, err
}

// WantsFollowing reports whether a list's commits should be followed.
func WantsFollowing(list hotkeys.List) bool { return len(list.Follow) > 0 && !list.Paused }

func judge(list hotkeys.List, reports []coord.Report, follow coord.FollowReport, now int64) List {
	l := List{Definition: list}
	lastKeys := 0
	for i, r := range reports {
		lastKeys += r.Keys
		if r.Until > now && !list.Paused {
			l.Runners = append(l.Runners, r.Runner)
			continue
		}
		l.Unrun++
		reports[i] = coord.Report{LastSuccess: r.LastSuccess, LastError: r.LastError, SafeLastError: r.SafeLastError, LastErrorAt: r.LastErrorAt}
	}
	slices.Sort(l.Runners)
	l.Runners = slices.Compact(l.Runners)
	l.Report = Sum(reports)
	l.Checked = l.Keys - l.Unchecked
	if l.Unrun > 0 || l.Keys == 0 {
		l.expectKeys(lastKeys)
	}
	if WantsFollowing(list) {
		_, l.FollowProblem = follow.Following(list.Name, now)
	}
	l.State = l.state(now)
	if l.Rate >= 0.1 && (l.State == Stale || l.refilling()) {
		// An absent key is loaded twice: to fill it, and to settle the fill.
		loads := 2*(l.Missing+min(l.Unchecked, l.Backlog)) + l.Provisional + l.Overdue
		l.ETA = time.Duration(float64(loads)/l.Rate+1) * time.Second
	}
	return l
}

// expectKeys sets Keys for a list whose ids no runner has counted. last is what its last runners reported.
func (l *List) expectKeys(last int) {
	l.Keys = l.Definition.IDCount
	switch {
	case l.Definition.KeyPattern.Single():
		l.Keys = 1
	case l.Definition.IDsQuery != "":
		l.Keys = max(l.Keys, last)
		l.MoreKeys = last == 0 && (l.Unrun > 0 || l.Broken != "" || l.State == Unknown)
	}
}

func (l *List) state(now int64) State {
	switch {
	case l.Definition.Paused:
		return Paused
	case l.Broken != "":
		return Broken
	case l.Unrun > 0:
		return NoRunner
	case l.Failing > 0 || now-l.LastErrorAt < recentError.Milliseconds():
		return Failing
	case l.Overdue > 0:
		return Stale
	case l.Foreign > 0:
		return Foreign
	case l.FollowProblem != "":
		return NotFollowed
	case l.refilling():
		return Refilling
	}
	return Healthy
}

func (l *List) refilling() bool {
	return (l.Keys-l.Checked+l.Missing+l.Provisional)*refillingOneIn > l.Keys
}

// Sum returns the reports of a list's shards as one: counts and rates added, and the latest success and error.
func Sum(reports []coord.Report) (sum coord.Report) {
	for _, r := range reports {
		sum.Keys += r.Keys
		sum.Unchecked += r.Unchecked
		sum.Missing += r.Missing
		sum.NoRow += r.NoRow
		sum.Provisional += r.Provisional
		sum.Foreign += r.Foreign
		sum.Failing += r.Failing
		sum.Ahead += r.Ahead
		sum.Overdue += r.Overdue
		sum.Backlog += r.Backlog
		sum.Rate += r.Rate
		sum.Throttled = sum.Throttled || r.Throttled
		sum.Broken, sum.SafeBroken = cmp.Or(sum.Broken, r.Broken), cmp.Or(sum.SafeBroken, r.SafeBroken)
		sum.Troubles = append(sum.Troubles, r.Troubles...)
		sum.LastSuccess = max(sum.LastSuccess, r.LastSuccess)
		if r.LastErrorAt > sum.LastErrorAt {
			sum.LastError, sum.SafeLastError, sum.LastErrorAt = r.LastError, r.SafeLastError, r.LastErrorAt
		}
	}
	return sum
}
