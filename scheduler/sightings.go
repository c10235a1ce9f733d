package scheduler

import "github.com/preheatd/preheatd/rebuild"

// presumedSlices follow a slice that was nearly all due, and are refreshed
// unseen. That is safe, as a refresh checks for itself, and spares a read.
const presumedSlices = 11

// glimpse is what a runner knew of a key when a look at it began.
type glimpse struct {
	fingerprint uint32
	kind        rebuild.Kind
}

func (e *entry) glimpse() glimpse { return glimpse{e.fingerprint, e.kind} }

// applySightings takes in what a look at one slice has found, and changes the pace of the sweep to suit.
func (r *runner) applySightings(cursor *int, from int, before []glimpse, sightings []rebuild.Sighting, err error) error {
	now := r.now()
	var due, absent, vanished, unread int
	for _, seen := range sightings {
		i, was := from+seen.Position, before[seen.Position]
		e := &r.table.entries[i]
		if seen.State.Kind == rebuild.KindUnknown {
			err, unread = seen.Err, unread+1
			continue
		}
		if seen.State.Due <= now {
			due++
		}
		if seen.State.Kind == rebuild.KindAbsent {
			absent++
		}
		if e.place == inFlight || e.glimpse() != was {
			continue // a refresh knows better
		}
		if seen.State.Kind == rebuild.KindAbsent && was.kind != rebuild.KindUnknown {
			vanished++
		}
		e.learn(seen.State)
		e.failures, e.badID = 0, false
		if e.due > now {
			e.losses = 0
		}
		r.journal.noteID(r.table.ids.At(i), seen.Err)
		r.table.file(i, now)
	}

	s := &r.sweep
	fills, _ := r.fillAllowance()
	switch hurried := cursor != &s.steady; {
	case unread == len(before) || len(sightings) == 0 && err != nil:
		s.all, s.unseen = finished, finished // Redis is down; when it is back, the lock will have vanished
	case !hurried && vanished >= max(10, len(before)/10) && len(before) < len(r.table.entries) && fills >= sliceKeys:
		r.sweepAll() // a flush that spared the lock, as of one cluster node
	case hurried && *cursor == from+len(before) && 10*due >= 9*len(before) &&
		r.started.MaxKeysPerSecond == 0 && r.dispatch.failures == 0 && !r.orders.evicting:
		r.presumeDue(cursor, 10*absent >= 9*len(before), now)
	}
	return err
}

func (r *runner) presumeDue(cursor *int, absent bool, now int64) {
	presumed := rebuild.State{Kind: rebuild.KindUnknown, Due: now}
	if absent {
		presumed.Kind = rebuild.KindAbsent // so that reports count them as missing
	}
	for to := min(*cursor+presumedSlices*sliceKeys, len(r.table.entries)); *cursor < to; *cursor++ {
		if e := &r.table.entries[*cursor]; e.place != inFlight && e.failures == 0 && (cursor == &r.sweep.all || e.unseen()) {
			e.learn(presumed)
			r.table.file(*cursor, now)
		}
	}
}
