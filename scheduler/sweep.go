package scheduler

import (
	"math"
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
	// The steady pass goes in bursts, since a Redis that has just woken takes a third longer over a slice.
	burstLeft int
	nextBurst time.Time
	busy      bool
}

// sweepAll checks every key as fast as Redis answers, hottest first.
func (r *runner) sweepAll() { r.sweep.all = 0 }

// next returns the cursor of the most pressing pass.
func (s *sweep) next(entries []entry) *int {
	if s.all < len(entries) {
		return &s.all
	}
	for s.all = finished; s.unseen < len(entries); s.unseen++ {
		if entries[s.unseen].unseen() {
			return &s.unseen
		}
	}
	s.unseen = finished
	if s.steady >= len(entries) {
		s.steady = 0
	}
	return &s.steady
}

// passLength is how long an unhurried pass over the shard takes.
func (r *runner) passLength() time.Duration {
	budget := max(1, min(shardBudget, sharedBudget/r.orders.shardsInAll))
	ticks := (len(r.table.entries) + budget - 1) / budget
	limit := max(min(longestPass, r.started.Ahead()/3)*98/100, min(r.Tick, time.Second))
	return min(time.Duration(ticks)*r.Tick, limit)
}

// awaitBurst returns the time until the next burst, unless one is under way or can begin.
func (r *runner) awaitBurst() time.Duration {
	s, keys := &r.sweep, len(r.table.entries)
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
	if s.busy || len(t.entries) == 0 {
		return time.Hour
	}
	cursor := s.next(t.entries)
	from, to := *cursor, min(*cursor+sliceKeys, len(t.entries))
	if cursor == &s.steady {
		if wait := r.awaitBurst(); wait > 0 {
			return wait
		}
		s.burstLeft -= to - from
	}
	*cursor = to

	s.busy = true
	before, stuck := make([]glimpse, to-from), r.stuck(from, to)
	for i := range before {
		before[i] = t.entries[from+i].glimpse()
	}
	r.async(func() func() {
		defer r.looks.enter(r.ctx, to-from)()
		sightings, err := r.job.Look(r.ctx, t.ids.Range(from, to), func(i int, fingerprint uint32) bool {
			return before[i].kind != rebuild.KindUnknown && before[i].fingerprint == fingerprint
		})
		r.job.Extend(r.ctx, stuck, r.MaxStale)
		return func() {
			s.busy = false
			if t == r.table {
				r.note(sweepFault, r.applySightings(cursor, from, before, sightings, err))
			}
		}
	})
	return time.Hour
}

// stuck returns the ids whose values should have been refreshed by now, and could not be.
func (r *runner) stuck(from, to int) (ids []string) {
	now, failing := r.now(), r.dispatch.failures > 0
	halfway := now + r.started.Ahead().Milliseconds()/2 + 1000 // better a second early than late
	for i := from; i < to; i++ {
		e := &r.table.entries[i]
		if e.expirySecond != 0 && e.kind != rebuild.KindProvisional && (e.failures > 0 || e.place != idle && (failing || e.expiredBy(halfway))) {
			ids = append(ids, r.table.ids.At(i))
		}
	}
	return ids
}
