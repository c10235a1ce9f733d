package scheduler

import (
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// presumedSlices follow a slice that was nearly all due, and are refreshed
// unseen. That is safe, as a refresh checks for itself, and spares a read.
const presumedSlices = 11

// applyProbe takes in what a probe of one slice has found, and changes the pace of the sweep to suit.
func (r *runner) applyProbe(cursor *int, from int, before []rebuild.Task, results []rebuild.ProbeResult, err error) error {
	now, t := r.now(), r.table
	var due, absent, vanished, unread int
	for _, result := range results {
		i, was, task := from+result.Position, &before[result.Position], &result.Task
		if result.Unread {
			err, unread = result.Err, unread+1
			continue
		}
		if task.Due <= now {
			due++
		}
		if task.Kind() == policy.KindAbsent {
			absent++
		}
		if t.places[i] == inFlight || t.tasks[i] != *was {
			continue // a refresh knows better
		}
		if task.Kind() == policy.KindAbsent && was.Kind() != policy.KindUnknown {
			vanished++
		}
		r.stats.noteID(t.ids.At(i), task, result.Err)
		r.update(i, task, now)
	}

	s := &r.sweep
	fills, _ := r.fillAllowance()
	switch hurried := cursor != &s.steady; {
	case unread == len(before) || len(results) == 0 && err != nil:
		s.all, s.unseen = finished, finished // Redis is down; when it is back, the lock will have vanished
	case !hurried && vanished >= max(10, len(before)/10) && len(before) < len(t.tasks) && fills >= sliceKeys:
		s.all = 0 // perhaps a flush that spared the lock, as of one cluster node
	case hurried && *cursor == from+len(before) && 10*due >= 9*len(before) &&
		r.started.MaxKeysPerSecond == 0 && r.dispatch.failures == 0 && !r.assignment.evicting:
		r.presumeDue(cursor, 10*absent >= 9*len(before), now)
	}
	return err
}

// update stores what a probe or a refresh has made of a key's task.
func (r *runner) update(i int, task *rebuild.Task, now int64) {
	if r.sweep.flushed || r.assignment.evicting {
		task.Flushed()
	}
	r.table.tasks[i] = *task
	r.table.file(i, now)
}

func (r *runner) presumeDue(cursor *int, absent bool, now int64) {
	t := r.table
	for to := min(*cursor+presumedSlices*sliceKeys, len(t.tasks)); *cursor < to; *cursor++ {
		task := &t.tasks[*cursor]
		if t.places[*cursor] == inFlight || task.Failures() > 0 || cursor != &r.sweep.all && !unseen(task) {
			continue
		}
		// Reports then count it as missing. A key that may have been deleted must be seen to go.
		if absent && (r.sweep.flushed || unseen(task)) {
			task.PresumeAbsent()
		}
		task.Due = now
		t.file(*cursor, now)
	}
}
