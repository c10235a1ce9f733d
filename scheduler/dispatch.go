package scheduler

import (
	"cmp"
	"errors"
	"time"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// listBackoff is the wait after a whole batch has failed.
var listBackoff = policy.Backoff{First: 100 * time.Millisecond, Longest: 2 * time.Second}

// outageFailures is how many batches in a row make an outage.
const outageFailures = 4

// dispatch hands queued keys to the engine, and backs off while whole batches fail.
type dispatch struct {
	running   int
	isolating bool
	healthy   bool // the last batch worked; until one has, they go one at a time
	failures  int  // whole batches, in a row
	timeouts  int  // of those
	resumeAt  time.Time
	refills   refills
}

func (r *runner) keepDispatching() time.Duration {
	d := &r.dispatch
	if !r.setup.cleared {
		return time.Hour
	}
	if wait := time.Until(d.resumeAt); wait > 0 {
		return wait
	}
	fills, untilFills := r.fillAllowance()
	for d.running == 0 || d.healthy && d.running < r.assignment.workers {
		positions := r.table.nextBatch(r.job.Keys.BatchSize(), fills, r.now(), r.job.Rules.SettlePatience())
		if len(positions) == 0 {
			break
		}
		d.running, fills = d.running+1, max(0, fills-len(positions))
		r.refresh(positions, d.timeouts > 1, func(batch *rebuild.Batch) {
			d.running--
			r.record(batch)
		})
	}
	if suspect := r.table.head(toIsolate); suspect != nil && !d.isolating {
		d.isolating = true
		limit := min(suspect.BatchLimit(), r.job.Keys.BatchSize())
		r.refresh(r.table.take(toIsolate, limit, nil), true, func(batch *rebuild.Batch) {
			d.isolating = false
			if batch.Err == nil {
				r.record(batch)
			}
		})
	}
	return cmp.Or(untilFills, time.Hour)
}

func (r *runner) record(batch *rebuild.Batch) {
	switch d := &r.dispatch; {
	case batch.Err != nil && batch.LoadTime == 0 && !rebuild.IsBroken(batch.Err):
		// It never reached Postgres, and may only have been of a dead node's keys. Those wait; the list need not.
	case batch.Err != nil:
		if errors.Is(batch.Err, load.ErrTimeout) {
			d.timeouts++
		}
		d.healthy, d.failures = false, d.failures+1
		d.resumeAt = time.Now().Add(listBackoff.After(d.failures))
	case batch.Loaded > 0:
		if d.failures >= outageFailures {
			r.table.startOver(r.now(), false)
		}
		d.healthy, d.failures, d.timeouts = true, 0, 0
	}
}

// refresh runs one batch beside the runner, and files its results.
func (r *runner) refresh(positions []int32, slow bool, done func(*rebuild.Batch)) {
	t, round := r.table, r.reload.round
	ids, tasks := make([]string, len(positions)), make([]rebuild.Task, len(positions))
	for n, i := range positions {
		ids[n], tasks[n] = t.ids.At(int(i)), t.tasks[i]
	}
	r.async(func() func() {
		if slow {
			select {
			case r.slowLane <- struct{}{}:
				defer func() { <-r.slowLane }()
			case <-r.ctx.Done():
				return func() {}
			}
		}
		leave := r.refreshes.enter(r.ctx, r.job.Keys.Weight(len(ids)))
		batch := r.job.Refresh(r.ctx, ids, tasks)
		leave()
		if r.ctx.Err() == nil {
			r.Observe(r.shard.List, &batch)
		}
		return func() {
			done(&batch)
			r.countRefills(&batch, tasks)
			r.noteBatch(ids, tasks, &batch)
			now := r.now()
			for n := range ids {
				i, found := int(positions[n]), true
				if t != r.table { // the ids changed meanwhile
					i, found = r.table.ids.Index(ids[n])
				}
				if !found {
					continue
				}
				if round != r.reload.round { // a reload began while it ran
					tasks[n].Mode = policy.Reload
				}
				r.table.places[i] = idle
				r.update(i, &tasks[n], now)
			}
		}
	})
}
