package rebuild

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
)

// Ending is how the work on one id ended.
type Ending struct {
	ID      string
	Outcome policy.Outcome
	Err     error
	// Replaces is the outcome reported earlier for a write that then failed to
	// settle, and Skipped otherwise.
	Replaces policy.Outcome
}

// Writer writes each id that it is fed, due or not, and sees the write through:
// it retries lost swaps from the capture, and makes the reads that a write owes.
type Writer struct {
	Job     *Job
	Feed    hotkeys.Feed
	Workers int
	// Insist retries a swap that was lost to an application too.
	Insist bool
	// OnBatch is called after each batch, from the writer's goroutine, with the ids
	// that it ended and the number of writes that wait to settle. The slice is reused.
	OnBatch func(batch *Batch, ended []Ending, settling int)

	retries, settles queue // each is in the order of its due times, roughly
	settling         int
	drained          bool
	failures         int // whole batches, in a row
	ended            []Ending
}

// write is the work on one id.
type write struct {
	Task
	id       string
	rounds   uint8
	reported policy.Outcome
}

const (
	maxRounds = 8
	// maxFailures in a row, of one id or of whole batches, mean that more tries would fail too.
	maxFailures = 4
)

var errNotSettled = errors.New("the key was evicted or deleted each time before its fill had settled")

type finished struct {
	writes []write
	batch  Batch
}

// Run returns when the feed has closed and all is settled, when ctx ends, or
// with the error that makes going on pointless.
func (w *Writer) Run(parent context.Context) error {
	clock := w.Job.store
	if _, err := clock.Now(parent); err != nil { // retries and settles go by Redis's clock
		return err
	}
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	results := make(chan finished)
	timer := time.NewTimer(0)
	defer timer.Stop()

	// One batch goes first, to learn the size of the values.
	for running, workers := 0, 1; ; {
		for running < workers && ctx.Err() == nil {
			writes := w.next(clock.EstimateNow())
			if len(writes) == 0 {
				break
			}
			running++
			go func() { results <- w.refresh(ctx, writes) }()
		}
		wake := min(w.retries.due(), w.settles.due())
		if running == 0 && (ctx.Err() != nil || w.drained && wake == math.MaxInt64) {
			return context.Cause(ctx)
		}

		var ready, cancelled <-chan struct{}
		var alarm <-chan time.Time
		if running < workers && ctx.Err() == nil {
			ready, cancelled = w.Feed.Ready(), ctx.Done()
			if wake != math.MaxInt64 {
				timer.Reset(time.Duration(max(1, wake-clock.EstimateNow())) * time.Millisecond)
				alarm = timer.C
			}
		}
		select {
		case done := <-results:
			running, workers = running-1, max(1, w.Workers)
			if err := w.finish(done, ctx.Err() != nil); err != nil {
				stop(err)
			}
		case <-ready:
		case <-alarm:
		case <-cancelled:
		}
	}
}

func (w *Writer) refresh(ctx context.Context, writes []write) finished {
	ids, tasks := make([]string, len(writes)), make([]Task, len(writes))
	for i := range writes {
		ids[i], tasks[i] = writes[i].id, writes[i].Task
	}
	batch := w.Job.Refresh(ctx, ids, tasks)
	for i := range writes {
		writes[i].Task = tasks[i]
	}
	return finished{writes, batch}
}

// next picks a batch. New ids go before fills that could settle, until those have waited long enough.
func (w *Writer) next(now int64) []write {
	size := w.Job.Keys.BatchSize()
	if w.settles.due() <= now-w.Job.Rules.SettlePatience() {
		return w.settles.take(size, now)
	}
	if writes := w.retries.take(size, now); len(writes) > 0 {
		return writes
	}
	if !w.drained {
		ids, open := w.Feed.Take(size)
		if w.drained = !open; len(ids) > 0 {
			writes := make([]write, len(ids))
			for i, id := range ids {
				writes[i].id, writes[i].Mode = id, policy.Force
			}
			return writes
		}
	}
	return w.settles.take(size, now)
}

// finish files a batch's results, and returns an error if the writer should stop.
func (w *Writer) finish(done finished, stopping bool) (fatal error) {
	switch err := done.batch.Err; {
	case err == nil && done.batch.Loaded > 0:
		w.failures = 0
	case err != nil && !stopping:
		if w.failures++; w.failures >= maxFailures || IsBroken(err) {
			fatal = err
		}
	}
	w.ended = w.ended[:0]
	for i := range done.writes {
		switch t, result := &done.writes[i], &done.batch.Results[i]; {
		case result.Transient && stopping: // cut short, not failed
		case result.Transient && (fatal != nil || t.BatchLimit() > 0 && len(done.writes) == 1 || t.BatchLimit() == 0 && t.Failures() > maxFailures):
			w.end(t, policy.Failed, result.Err)
		default:
			w.file(t, result)
		}
	}
	w.OnBatch(&done.batch, w.ended, w.settling)
	return fatal
}

// file queues a write again, or ends it.
func (w *Writer) file(t *write, result *Result) {
	if result.refused && t.Mode == policy.Force && !w.Insist {
		t.Mode = policy.AfterLoss
	}
	if !errors.Is(result.Err, load.ErrPostponed) && t.BatchLimit() == 0 {
		t.rounds++
	}
	switch retry := t.Lost() || result.Transient; {
	case !retry && (!t.Pending() || t.BadID() || result.Outcome == policy.Superseded):
		w.end(t, cmp.Or(result.Outcome, policy.Superseded), result.Err)
	case t.rounds < maxRounds && retry:
		w.retries = append(w.retries, *t)
	case t.rounds < maxRounds:
		if t.reported == policy.Skipped && result.Outcome != policy.Skipped {
			w.end(t, result.Outcome, nil)
			t.reported = result.Outcome
			w.settling++
		}
		t.Due = t.PendingUntil() // the writer keeps no key fresh meanwhile
		w.settles = append(w.settles, *t)
	case result.Err != nil || t.Kind() == policy.KindProvisional && t.reported != policy.Skipped:
		w.end(t, policy.Failed, cmp.Or(result.Err, errNotSettled))
	case result.Outcome.Refreshed():
		w.end(t, result.Outcome, nil)
	default:
		w.end(t, policy.Superseded, nil)
	}
}

func (w *Writer) end(t *write, outcome policy.Outcome, err error) {
	if t.reported != policy.Skipped {
		w.settling--
	}
	if t.reported == policy.Skipped || outcome == policy.Failed {
		w.ended = append(w.ended, Ending{ID: t.id, Outcome: outcome, Err: err, Replaces: t.reported})
	}
}
