//go:build soak

package history

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

const (
	soakOperations = 1_000_000 // commits and client reads
	soakFaults     = 100
	// calm follows each cycle of faults. It lets them wear off, and then holds outdated values to their bound.
	calm = recovery + 2*(settleAfter+settleSlack)
)

// gauge is something of a daemon that must not grow by more than its allowance.
type gauge struct {
	metric    string
	allowance float64
}

// The allowances cover another share of the lists, pools that have filled, and
// being elected to follow commits, which holds about 3 MB.
var gauges = []gauge{
	{"go_goroutines", 10},
	{"process_open_fds", 10},
	{"go_memstats_next_gc_bytes", 8 << 20}, // follows the live heap
	{"process_resident_memory_bytes", 12 << 20},
}

func TestSoak(t *testing.T) {
	w := newWorld(t, rig.Binary(t), seedOr(t, rand.Uint64()))
	w.startWork(2*fewWriters, 10*time.Millisecond)
	w.awaitRaces()
	random := w.random(0)

	type series struct {
		daemon *daemon
		gauge
	}
	samples := map[series][]float64{}
	for w.commits.Load()+w.reads.Load() < soakOperations || w.faults() < soakFaults {
		w.injectEach(random)
		w.quieten()
		for range calm / time.Second {
			w.pass(time.Second)
			for _, d := range w.daemons[:len(w.daemons)-1] { // the last is killed now and then
				for _, g := range gauges {
					samples[series{d, g}] = append(samples[series{d, g}], d.Metric(g.metric))
				}
			}
		}
		t.Logf("so far: %d commits, %d client reads, %d faults", w.commits.Load(), w.reads.Load(), w.faults())
	}
	w.awaitRollback(random)
	w.finish()

	for s, values := range samples {
		third := len(values) / 3
		early, late := median(values[:third]), median(values[len(values)-third:])
		t.Logf("replica %s, %s: %.0f in the first third, %.0f in the last", s.daemon.name, s.metric, early, late)
		require.GreaterOrEqual(t, slices.Min(values), 0.0, "%s is not among the metrics", s.metric)
		require.LessOrEqual(t, late, early+s.allowance, "%s of replica %s", s.metric, s.daemon.name)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
