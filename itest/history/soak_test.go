//go:build soak

package history

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/preheatd/preheatd/itest/rig"
)

const (
	soakOperations = 1_000_000 // commits and client reads
	soakFaults     = 100
	// calm follows each cycle of faults. It lets them wear off, and then holds outdated values to their bound.
	calm = recovery + 2*(settleAfter+slack)
)

func TestSoak(t *testing.T) {
	w := newWorld(t, rig.Binary(t), seedOr(t, rand.Uint64()))
	w.startWork(2*fewWriters, 10*time.Millisecond)
	w.awaitRaces()
	random := w.random(0)

	survivors := w.daemons[:len(w.daemons)-1] // the last is killed now and then
	footprints := map[*daemon][]footprint{}
	for w.commits.Load()+w.reads.Load() < soakOperations || w.faults() < soakFaults {
		w.injectEach(random)
		w.quieten()
		for range calm / time.Second {
			w.pass(time.Second)
		}
		for _, d := range survivors {
			footprints[d] = append(footprints[d], w.footprint(d))
		}
		t.Logf("so far: %d commits, %d client reads, %d faults", w.commits.Load(), w.reads.Load(), w.faults())
	}
	w.awaitRollback(random)
	w.finish()

	for d, all := range footprints {
		third := len(all) / 3
		assert.Empty(t, leaks(t, d.name, all[:third], all[len(all)-third:]), "replica %s, from the first third to the last", d.name)
	}
}
