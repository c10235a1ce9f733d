package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/preheatd/preheatd/rebuild"
)

const (
	sliceKeys = 1000
	// Keys checked each tick: of one shard, and of all shards together. A pass
	// goes faster than that only to stay within longestPass.
	shardBudget, sharedBudget = 5000, 30_000
	longestPass               = 30 * time.Second
	// While more keys than massBacklog are being refreshed at full speed, Redis is the limit, and sweeps leave it most of its time.
	massBacklog, keysPerBusyPass = 200_000, 1_000_000
)

// finished is the cursor of a hurried pass that is not under way.
const finished = math.MaxInt

// sweep walks the keys, a slice at a time, to notice what others did to them.
// Each kind of pass has its own cursor, so that one that keeps starting over
// does not keep another from the last keys.
type sweep struct {
	steady int // goes round for ever, within the budget
	// Hurried passes make no pauses: one over all keys, one over those not yet seen.
	all, unseen int
	flushed     bool // the pass over all keys follows a flush, so no absent key was deleted
	// The steady pass goes in bursts, since a Redis that has just woken takes a third longer over a slice.
	burstLeft int
	nextBurst time.Time
	busy      bool
}

// sweepAfterFlush checks every key as fast as Redis answers, hottest first.
func (r *runner) sweepAfterFlush() {
	r.sweep.all, r.sweep.flushed = 0, true
	for i := range r.table.tasks {
		r.table.tasks[i].Flushed()
	}
}

// next returns the cursor of the most pressing pass.
func (s *sweep) next(tasks []rebuild.Task) *int {
	if s.all < len(tasks) {
		return &s.all
	}
	for s.all = finished; s.unseen < len(tasks); s.unseen++ {
		if unseen(&tasks[s.unseen]) {
			return &s.unseen
		}
	}
	s.unseen = finished
	if s.steady >= len(tasks) {
		s.steady = 0
	}
	return &s.steady
}

// passLength is how long an unhurried pass over the shard takes.
func (r *runner) passLength() time.Duration {
	budget := max(1, min(shardBudget, sharedBudget/r.assignment.shardsInAll))
	ticks := (len(r.table.tasks) + budget - 1) / budget
	limit := max(min(longestPass, r.started.Ahead()/3)*98/100, min(r.Tick, time.Second))
	return min(time.Duration(ticks)*r.Tick, limit)
}

// awaitBurst returns the time until the next burst, unless one is under way or can begin.
func (r *runner) awaitBurst() time.Duration {
	s, keys := &r.sweep, len(r.table.tasks)
	if s.burstLeft > 0 {
		return 0
	}
	if wait := time.Until(s.nextBurst); wait > 0 {
		return wait
	}
	perKey := r.passLength() / time.Duration(keys)
	if r.table.queued() > massBacklog && r.dispatch.healthy && r.started.MaxKeysPerSecond == 0 {
		perKey = max(perKey, longestPass/keysPerBusyPass)
	}
	burst := min(keys, max(sliceKeys, int(min(r.Tick, time.Second)/max(1, perKey))))
	s.burstLeft += burst // the last one may have ended in the middle of a slice
	pause := perKey * time.Duration(burst)
	s.nextBurst = s.nextBurst.Add(pause)
	if time.Until(s.nextBurst).Abs() > 2*pause {
		s.nextBurst = time.Now().Add(pause)
	}
	return 0
}

func (r *runner) keepSweeping() time.Duration {
	s, t := &r.sweep, r.table
	if s.busy || len(t.tasks) == 0 {
		return time.Hour
	}
	cursor := s.next(t.tasks)
	from, to := *cursor, min(*cursor+sliceKeys, len(t.tasks))
	if cursor == &s.steady {
		if wait := r.awaitBurst(); wait > 0 {
			return wait
		}
		s.burstLeft -= to - from
	}
	*cursor = to

	s.busy = true
	before := slices.Clone(t.tasks[from:to])
	stuckIDs, stuck := r.stuck(from, to)
	r.async(func() func() {
		defer r.probes.enter(r.ctx, to-from)()
		results, err := r.job.Probe(r.ctx, t.ids.Range(from, to), before)
		r.job.Extend(r.ctx, stuckIDs, stuck, r.MaxStale)
		return func() {
			s.busy = false
			if t == r.table {
				r.note(sweepFault, r.applyProbe(cursor, from, before, results, err))
			}
		}
	})
	return time.Hour
}

// stuck returns the keys that should have been refreshed by now, and could not be.
func (r *runner) stuck(from, to int) (ids []string, tasks []rebuild.Task) {
	t, failing := r.table, r.dispatch.failures > 0
	halfway := r.now() + r.started.Ahead().Milliseconds()/2 + 1000 // better a second early than late
	for i := from; i < to; i++ {
		task := &t.tasks[i]
		if late := task.Failures() > 0 || t.places[i] != idle && (failing || task.ExpiredBy(halfway)); late && task.MayExtend(r.job.Rules) {
			ids, tasks = append(ids, t.ids.At(i)), append(tasks, *task)
		}
	}
	return ids, tasks
}
