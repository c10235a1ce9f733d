package scheduler

import (
	"slices"
	"time"

	"github.com/preheatd/preheatd/rebuild"
)

const (
	sliceKeys = 500
	// Keys checked each tick: of one shard, and of all shards together. A pass
	// goes faster than that only to stay within longestPass.
	shardBudget, sharedBudget = 5000, 30_000
	longestPass               = 30 * time.Second
	// presumedSlices follow a slice that was nearly all due, and are refreshed
	// unseen. That is safe, as a refresh checks for itself, and spares a read.
	presumedSlices = 15
)

// sweep walks the keys, a slice at a time, to notice what others did to them.
type sweep struct {
	cursor int
	nextAt time.Time
	busy   bool
	// hurried is how many more keys are checked without pauses.
	hurried int
	// unseenOnly narrows a hurried pass to the ids that were just added.
	unseenOnly bool
}

// sweepAll checks every key as fast as Redis answers, hottest first.
func (r *runner) sweepAll() {
	r.sweep.cursor, r.sweep.hurried, r.sweep.unseenOnly = 0, len(r.table.entries), false
}

// passLength is how long an unhurried pass over the shard takes.
func (r *runner) passLength() time.Duration {
	budget := max(1, min(shardBudget, sharedBudget/r.orders.shardsInAll))
	ticks := (len(r.table.entries) + budget - 1) / budget
	limit := max(min(longestPass, r.started.Ahead()/3)*9/10, min(r.Tick, time.Second))
	return min(time.Duration(ticks)*r.Tick, limit)
}

func (r *runner) keepSweeping() time.Duration {
	s, t := &r.sweep, r.table
	if s.busy || len(t.entries) == 0 {
		return time.Hour
	}
	for s.unseenOnly && s.hurried > 0 && t.entries[s.cursor].kind != rebuild.KindUnknown {
		r.advance(1)
	}
	if wait := time.Until(s.nextAt); wait > 0 && s.hurried == 0 {
		return wait
	}
	from := s.cursor
	to := min(from+sliceKeys, len(t.entries))
	r.advance(to - from)
	pause := r.passLength() * time.Duration(to-from) / time.Duration(len(t.entries))
	if s.nextAt = s.nextAt.Add(pause); s.hurried > 0 || time.Until(s.nextAt).Abs() > 2*pause {
		s.nextAt = time.Now().Add(pause)
	}

	s.busy = true
	ids, before, stuck := t.ids.Range(from, to), slices.Clone(t.entries[from:to]), r.stuck(from, to)
	r.async(func() func() {
		sightings, err := r.job.Look(r.ctx, ids, func(i int, fingerprint uint32) bool {
			return before[i].kind != rebuild.KindUnknown && before[i].fingerprint == fingerprint
		})
		r.job.Extend(r.ctx, stuck, r.MaxStale)
		return func() {
			if s.busy = false; t == r.table {
				r.note(sweepFault, r.applySightings(from, before, sightings, err))
			}
		}
	})
	return time.Hour
}

func (r *runner) advance(keys int) {
	s := &r.sweep
	s.cursor, s.hurried = (s.cursor+keys)%len(r.table.entries), max(0, s.hurried-keys)
	s.unseenOnly = s.unseenOnly && s.hurried > 0
}

// stuck returns the ids whose values should have been refreshed by now, and could not be.
func (r *runner) stuck(from, to int) (ids []string) {
	now, failing := r.now(), r.dispatch.failures > 0
	halfway := now + r.started.Ahead().Milliseconds()/2
	for i := from; i < to; i++ {
		e := &r.table.entries[i]
		if e.expiry != 0 && e.kind != rebuild.KindProvisional && (e.failures > 0 || e.place != idle && (failing || e.expiry < halfway)) {
			ids = append(ids, r.table.ids.At(i))
		}
	}
	return ids
}

func (r *runner) applySightings(from int, before []entry, sightings []rebuild.Sighting, err error) error {
	now := r.now()
	var due, vanished, unread int
	for _, seen := range sightings {
		i, was := from+seen.Position, &before[seen.Position]
		e := &r.table.entries[i]
		if seen.State.Kind == rebuild.KindUnknown {
			err, unread = seen.Err, unread+1
			continue
		}
		if seen.State.Due <= now {
			due++
		}
		if e.place == inFlight || e.fingerprint != was.fingerprint || e.kind != was.kind {
			continue // a refresh knows better
		}
		if seen.State.Kind == rebuild.KindAbsent && was.kind != rebuild.KindUnknown {
			vanished++
		}
		e.learn(seen.State)
		e.failures, e.badID = 0, false
		r.journal.noteID(r.table.ids.At(i), seen.Err)
		r.table.file(i, now)
	}

	switch s := &r.sweep; {
	case unread == len(before) || len(sightings) == 0 && err != nil:
		s.hurried, s.unseenOnly = 0, false // Redis is down; when it is back, the lock will have vanished
	case s.hurried == 0 && vanished >= max(10, len(before)/10) && len(before) < len(r.table.entries):
		r.sweepAll() // a flush that spared the lock, as of one cluster node
	case s.hurried > 0 && 10*due >= 9*len(before) && r.started.MaxKeysPerSecond == 0 && r.dispatch.failures == 0:
		r.presumeDue(now)
	}
	return err
}

func (r *runner) presumeDue(now int64) {
	from := r.sweep.cursor
	to := min(from+min(presumedSlices*sliceKeys, r.sweep.hurried), len(r.table.entries))
	for i := from; i < to; i++ {
		if e := &r.table.entries[i]; e.place != inFlight && e.failures == 0 && (!r.sweep.unseenOnly || e.kind == rebuild.KindUnknown) {
			e.learn(rebuild.State{Kind: rebuild.KindUnknown, Due: now})
			r.table.file(i, now)
		}
	}
	r.advance(to - from)
}
