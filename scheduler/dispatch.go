package scheduler

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/rebuild"
)

// Waits after failures. Each doubles from its first length up to its longest.
const (
	firstListPause, longestListPause = 100 * time.Millisecond, 2 * time.Second
	firstIDPause, longestIDPause     = time.Second, time.Minute
	// An id that did nothing wrong waits no longer than this.
	longestOutagePause = 4 * time.Second
	// A key whose swaps keep being lost is tried again at once this often, and then after pauses.
	promptLosses                     = 2
	firstLossPause, longestLossPause = 100 * time.Millisecond, time.Second
	// outageFailures is how many batches in a row make an outage.
	outageFailures = 4
)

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

func doubled(first, longest time.Duration, failures int) time.Duration {
	return min(first<<min(failures-1, 16), longest)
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
	for d.running == 0 || d.healthy && d.running < r.orders.workers {
		positions := r.table.nextBatch(r.job.BatchSize(), fills, r.now(), r.job.SettlePatience())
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
		limit := min(int(suspect.batchLimit), r.job.BatchSize())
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
	r.countRefills(batch)
	switch d := &r.dispatch; {
	case batch.Err != nil && batch.LoadTime == 0 && !rebuild.IsBroken(batch.Err):
		// It never reached Postgres, and may only have been of a dead node's keys. Those wait; the list need not.
	case batch.Err != nil:
		if errors.Is(batch.Err, load.ErrTimeout) {
			d.timeouts++
		}
		d.healthy, d.failures = false, d.failures+1
		d.resumeAt = time.Now().Add(doubled(firstListPause, longestListPause, d.failures))
	case batch.Loaded > 0:
		if d.failures >= outageFailures {
			r.table.startOver(r.now())
		}
		d.healthy, d.failures, d.timeouts = true, 0, 0
	}
}

// refresh runs one batch beside the runner, and files its results.
func (r *runner) refresh(positions []int32, slow bool, done func(*rebuild.Batch)) {
	t, round := r.table, r.reload.round
	asks := make([]rebuild.Ask, len(positions))
	for n, i := range positions {
		asks[n] = rebuild.Ask{ID: t.ids.At(int(i)), Mode: t.entries[i].mode}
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
		leave := r.refreshes.enter(r.ctx, r.job.Weight(len(asks)))
		batch := r.job.Refresh(r.ctx, asks)
		leave()
		if r.ctx.Err() == nil {
			r.Observe(r.shard.List, &batch)
		}
		return func() {
			done(&batch)
			r.noteBatch(asks, &batch)
			now, timedOut := r.now(), errors.Is(batch.Err, load.ErrTimeout)
			for n := range asks {
				i, found := int(positions[n]), true
				if t != r.table { // the ids changed meanwhile
					i, found = r.table.ids.Index(asks[n].ID)
				}
				if !found {
					continue
				}
				e, result := &r.table.entries[i], &batch.Results[n]
				e.apply(result, round == r.reload.round, now)
				e.batchLimit = 0
				if timedOut && result.Transient {
					e.batchLimit = uint16(max(1, len(asks)/4))
				}
				r.table.file(i, now)
			}
		}
	})
}

// apply takes in the result of a refresh. counts is false if a reload began while it ran.
func (e *entry) apply(result *rebuild.Result, counts bool, now int64) {
	e.place = idle
	if result.State.Kind != rebuild.KindUnknown {
		e.learn(result.State)
	}
	switch result.Outcome {
	case rebuild.Failed:
		e.failures, e.badID = min(e.failures, 254)+1, !result.Transient
		longest := longestOutagePause
		if e.badID {
			longest = longestIDPause
		}
		pause := doubled(firstIDPause, longest, int(e.failures)).Milliseconds()
		e.due = now + pause - rand.Int64N(pause/4)
	case rebuild.Retry, rebuild.Superseded:
		e.due, e.losses = now, min(e.losses, 254)+1
		if e.losses > promptLosses {
			e.due += doubled(firstLossPause, longestLossPause, int(e.losses-promptLosses)).Milliseconds()
		}
		if result.Outcome == rebuild.Superseded && e.mode == rebuild.Always && counts {
			e.mode = rebuild.AfterLoss
		}
	default:
		e.failures, e.losses, e.badID = 0, 0, false
		if counts {
			e.mode = rebuild.IfDue
		}
	}
}
