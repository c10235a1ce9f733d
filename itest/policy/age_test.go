package policy

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// getEx reads every key as a reader does that keeps a sliding TTL.
func (l *list) getEx(ctx context.Context, ttl time.Duration) error {
	_, err := l.each(ctx, l.ids, func(id int) []any { return []any{"getex", l.key(id), "px", ttl.Milliseconds()} })
	return err
}

func (l *list) slide(ttl time.Duration) (stop func()) {
	return l.repeat(40*time.Millisecond, func(ctx context.Context) error { return l.getEx(ctx, ttl) })
}

// slowQuery makes each load outlast several reads of [list.slide].
const slowQuery = "query = replace(query, ' WHERE ', ', pg_sleep(0.15) WHERE ')"

func rowChangesUnderSlidingTTL(l *list) {
	l.create(3)
	l.write("old", time.Minute, l.ids...)
	l.slide(time.Minute)
	l.start(often, slowQuery)
	l.changeTo("new")
	l.changeTo("newer")
}

func ttlMovesDuringEveryLoad(l *list) {
	l.create(3)
	l.write("old", time.Minute, l.ids...)
	l.start(rarely)
	l.rename("new")
	gate := l.gate()
	warm := l.startWarm()
	l.duringEachLoad(warm, gate, func() { require.NoError(l.T, l.getEx(l.T.Context(), time.Minute)) })

	require.Equal(l.T, summary{Total: 3, Changed: 3}, l.summaryOf(warm.Succeed()))
	require.True(l.T, l.hold("new", l.ids...), "the keys hold %q", l.values(l.ids...))
}

func staleFillSettlesUnderSlidingTTL(l *list) {
	l.create(1)
	l.slide(day) // far from due, so only settling brings another read
	gate := l.gate()
	l.register(rarely)
	var warm *rig.Process
	if l.warmed() {
		warm = l.startWarm()
	}
	// The row changes behind every read until there is a fill, so the fill is stale.
	var name string
	for change := 0; ; change++ {
		l.await("a load", func() bool { return gate.Waiting() > 0 || warm != nil && !warm.Running() })
		if l.value(1) != absent {
			break
		}
		require.Less(l.T, change, 10, "the key is never filled")
		name = fmt.Sprint("change ", change)
		l.rename(name)
		gate.Step()
	}
	gate.Open()

	if warm != nil {
		warm.Succeed()
		require.True(l.T, l.hold(name, 1), "after the warm the key holds %s, not %s", l.value(1), name)
	}
	l.await("the fill to settle", func() bool { return l.hold(name, 1) })
}

// The TTL is always below refresh_ahead, and never near its end.
func slidingTTLIsNotDueAtEverySweep(l *list) {
	l.create(10)
	l.write("old", time.Minute, l.ids...)
	l.slide(time.Minute)
	l.start(rarely)
	since := time.Now()
	l.Throughout(10*time.Second, "the keys stay", func() bool { return l.hold("old", l.ids...) })
	require.LessOrEqual(l.T, len(l.loadedSince(since)), 3*len(l.ids), "it may take a few loads to learn that a TTL slides, but not one a sweep")
}

func slidingTTLIsRenewedWhenReadsStop(l *list) {
	const ttl = 10 * time.Second
	l.create(3)
	l.write("old", ttl, l.ids...)
	stop := l.slide(ttl)
	l.start(rarely)
	present := func() bool { return l.countAbsent() == 0 }
	l.Throughout(4*time.Second, "the keys stay while they are read", present)
	stop()
	l.Throughout(ttl+time.Second, "the keys stay when they are no longer read", present)
	require.True(l.T, l.settled(), "the keys were renewed, not filled again")
}

func lateExpiryDoesNotKeepOldRow(l *list) {
	l.create(4)
	l.write("old", day, 1, 2)
	l.write("old", noTTL, 3, 4)
	l.start(often)
	l.changeTo("new")

	// Again while the runner watches, and with a write whose transaction rolls back.
	l.write("new", day, 1)
	l.write("rolled back", day, 2)
	l.write("new", noTTL, 3)
	l.write("rolled back", noTTL, 4)
	l.changeTo("newer")
}

// Phases are spread evenly, so the share of keys that a runner has loaded shows
// how long a stretch of the period it has covered.
func TestNewRunnerLoadsTheKeysWhosePhaseHasPassed(t *testing.T) {
	const keys, gap = 800, 8 * time.Second
	p := pace{50 * time.Second, 10 * time.Second}
	share := func(stretch time.Duration) int { return int(keys * stretch / p.period()) }
	w := newWorld(t)
	lists := []*list{w.newList(t, byDaemon, envelope), w.newList(t, byDaemon, raw)}
	first := w.Daemon("a", "--tick", "1s")
	for _, l := range lists {
		l.create(keys)
		l.write("old", day, l.ids...)
		l.register(p)
	}
	for _, l := range lists {
		l.awaitRunner("a")
	}
	first.Kill()
	killed := time.Now()
	for _, l := range lists {
		l.rename("new")
	}
	time.Sleep(gap) // nobody runs the lists
	w.Daemon("b", "--tick", "1s")

	for _, l := range lists {
		l.awaitRunner("b")
	}
	started := time.Now()
	for _, l := range lists {
		loaded := func() int { return len(slices.Compact(slices.Sorted(slices.Values(l.loadedSince(killed))))) }
		// A runner that only went on from its own start would never get this far ahead of the clock.
		l.within(gap, "the keys whose phase fell in the gap to be loaded", func() bool {
			return loaded() >= share(time.Since(started)+gap/2)
		})
		l.await("those keys to hold the new row", func() bool { return l.count("new", l.ids...) >= share(gap*3/4) })
		const slack = 8 * time.Second // for the age of the last report, and for uneven phases
		require.LessOrEqual(t, loaded(), share(time.Since(killed)+slack), "%s: the other keys wait for their phase", l.format.name)
	}
}
