package history

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) {
	logging.Disable() // go-redis logs each connection that a fault breaks
	rig.Main(m)
}

// The load of the short tests.
const (
	fewWriters  = 16
	fewReadsGap = 50 * time.Millisecond
)

func TestHistory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rig.Binary(t), seedOr(t, 1))
	w.startWork(fewWriters, fewReadsGap)
	w.awaitRaces()
	random := w.random(0)
	w.injectEach(random)
	w.awaitRollback(random)
	w.finish()
}

// healthyRaces are those that need no fault.
var healthyRaces = []race{fillSlidNear, fillSlidFar, migratedFill, slidAndLoaded, slidAndFollows, earlyRead, keptWithoutTTL, keptWithTTL}

// awaitRaces runs without faults until each kind of race has been seen, however slow the machine is.
func (w *world) awaitRaces() {
	const (
		timesEach = 3
		// atLeast gives a commit on a brief list the time to be late.
		atLeast = 12 * time.Second
	)
	for {
		w.pass(250 * time.Millisecond)
		w.requireNoViolation()
		w.checker.witness(earlyRead, w.uncommitted.loads(w.postgres.Log()))
		seen, _ := w.checker.verdict()
		rare := slices.DeleteFunc(slices.Clone(healthyRaces), func(r race) bool { return seen.races[r] >= timesEach })
		if len(rare) == 0 && len(seen.settled) >= 10 && w.superseded.Load() > 0 && w.clientRefusals() > 0 && time.Since(w.began) > atLeast {
			return
		}
		require.Less(w.t, time.Since(w.began), 4*rig.Patience, "too few races: %d fills settled, warm was refused %d times and the client %d; rare were %q",
			len(seen.settled), w.superseded.Load(), w.clientRefusals(), rare)
	}
}

// awaitRollback fails over again if the other faults had left nothing to roll back.
func (w *world) awaitRollback(random *rand.Rand) {
	rig.Eventually(w.t, 2*rig.Patience, "a failover that loses writes", func() bool {
		if seen, _ := w.checker.verdict(); seen.rolledBack > 0 {
			return true
		}
		defer w.checker.excuse()()
		w.rollBackRedis(random)()
		return false
	})
}

func (w *world) clientRefusals() (refused uint64) {
	for _, cache := range w.caches {
		refused += cache.Stats().Refused
	}
	return refused
}

func (w *world) faults() (count int) {
	for _, times := range w.injected {
		count += times
	}
	return count
}

// finish checks the end of a history, and reports what it held.
func (w *world) finish() {
	w.stopWork()
	w.quieten()
	seen, _ := w.checker.verdict()
	w.t.Logf("%v: %d commits, %d client reads, %d runs of warm and %d faults of %d kinds",
		time.Since(w.began).Round(time.Second), w.commits.Load(), w.reads.Load(), w.warmed.Load(), w.faults(), len(w.injected))
	w.t.Logf("%d changes were checked, %d of them refreshes; warm was refused %d times and the client %d; failovers outdated %d keys",
		seen.changes, seen.refreshes, w.superseded.Load(), w.clientRefusals(), seen.rolledBack)
	for _, r := range append(slices.Clone(healthyRaces), evicted, spared) {
		w.t.Logf("%d %s", seen.races[r], r)
		assert.Positive(w.t, seen.races[r], r)
	}
	w.requireNoViolation()

	w.t.Logf("a followed commit reached a sliding key in %v (median)", median(seen.followed).Round(time.Millisecond))
	require.Less(w.t, median(seen.followed), time.Second, "a followed commit on a sliding key")
	require.NotEmpty(w.t, seen.settled)
	w.t.Logf("%d older rows landed after a delete; the %d left to settle on healthy servers lasted %v (median), %v at most",
		seen.outdatedFills, len(seen.settled), median(seen.settled).Round(time.Millisecond), slices.Max(seen.settled).Round(time.Millisecond))
	require.Less(w.t, median(seen.settled), settleAfter+time.Second)
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
