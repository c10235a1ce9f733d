package rebuild

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/load"
)

// Ending is how the work on one id ended.
type Ending struct {
	ID      string
	Outcome Outcome
	Err     error
	// Replaces is the outcome reported earlier for a fill that then failed to
	// settle, and Skipped otherwise.
	Replaces Outcome
}

// Pump writes each id that it is fed, due or not, and sees the write through:
// it retries lost swaps from the capture, and settles fills.
type Pump struct {
	Job     *Job
	Feed    hotkeys.Feed
	Workers int
	// Insist retries a swap that was lost to an application too.
	Insist bool
	// OnBatch is called after each batch, from the pump's goroutine, with the ids
	// that it ended and the number of fills that wait to settle. The slice is reused.
	OnBatch func(batch *Batch, ended []Ending, settling int)

	retries   []task
	isolating [][]task // parts of batches that timed out
	settles   []task   // oldest first
	settling  int
	drained   bool
	failures  int // whole batches, in a row
	ended     []Ending
}

type task struct {
	Ask
	notBefore int64
	tries     uint8
	reported  Outcome
}

const (
	maxTries = 8
	// maxFailures in a row, with no batch succeeding, mean that the others would fail too.
	maxFailures  = 4
	failurePause = 250 // ms, times the tries so far
	isolateParts = 4
)

type pumped struct {
	tasks []task
	batch Batch
}

// Run returns when the feed has closed and all is settled, when ctx ends, or
// with the error that makes going on pointless.
func (p *Pump) Run(parent context.Context) error {
	if _, err := p.Job.engine.Store.Now(parent); err != nil { // retries and settles go by Redis's clock
		return err
	}
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	finished := make(chan pumped)
	timer := time.NewTimer(0)
	defer timer.Stop()

	// One batch goes first, to learn the size of the values.
	for running, workers := 0, 1; ; {
		for running < workers && ctx.Err() == nil {
			tasks := p.next(p.Job.engine.Store.EstimateNow())
			if len(tasks) == 0 {
				break
			}
			running++
			go func() { finished <- pumped{tasks, p.Job.Refresh(ctx, asksOf(tasks))} }()
		}
		wake := p.nextWake()
		if running == 0 && (ctx.Err() != nil || p.drained && wake == math.MaxInt64) {
			return context.Cause(ctx)
		}

		var ready <-chan struct{}
		var alarm <-chan time.Time
		var cancelled <-chan struct{}
		if running < workers && ctx.Err() == nil {
			ready, cancelled = p.Feed.Ready(), ctx.Done()
			if wake != math.MaxInt64 {
				timer.Reset(time.Duration(max(1, wake-p.Job.engine.Store.EstimateNow())) * time.Millisecond)
				alarm = timer.C
			}
		}
		select {
		case done := <-finished:
			running, workers = running-1, max(1, p.Workers)
			if err := p.finish(done, ctx.Err() != nil); err != nil {
				stop(err)
			}
		case <-ready:
		case <-alarm:
		case <-cancelled:
		}
	}
}

func asksOf(tasks []task) []Ask {
	asks := make([]Ask, len(tasks))
	for i := range tasks {
		asks[i] = tasks[i].Ask
	}
	return asks
}

// next picks a batch. New ids go before fills that could settle, until those have waited long enough.
func (p *Pump) next(now int64) []task {
	size := p.Job.BatchSize()
	if len(p.settles) > 0 && p.settles[0].notBefore+p.Job.SettlePatience() <= now {
		return takeReady(&p.settles, size, now)
	}
	if len(p.isolating) > 0 {
		part := p.isolating[0]
		p.isolating = p.isolating[1:]
		return part
	}
	if tasks := takeReady(&p.retries, size, now); len(tasks) > 0 {
		return tasks
	}
	if !p.drained {
		ids, open := p.Feed.Take(size)
		p.drained = !open
		if len(ids) > 0 {
			tasks := make([]task, len(ids))
			for i, id := range ids {
				tasks[i].Ask = Ask{ID: id, Mode: Always}
			}
			return tasks
		}
	}
	return takeReady(&p.settles, size, now)
}

func takeReady(queue *[]task, limit int, now int64) []task {
	n := 0
	for n < min(limit, len(*queue)) && (*queue)[n].notBefore <= now {
		n++
	}
	tasks := (*queue)[:n:n]
	*queue = (*queue)[n:]
	return tasks
}

func (p *Pump) nextWake() int64 {
	wake := int64(math.MaxInt64)
	for _, queue := range [][]task{p.retries, p.settles} {
		if len(queue) > 0 {
			wake = min(wake, queue[0].notBefore)
		}
	}
	return wake
}

// finish files a batch's results, and returns an error if the pump should stop.
func (p *Pump) finish(done pumped, stopping bool) (fatal error) {
	switch err := done.batch.Err; {
	case err == nil && done.batch.Loaded > 0:
		p.failures = 0
	case err != nil && !stopping:
		if p.failures++; p.failures >= maxFailures || IsBroken(err) {
			fatal = err
		}
	}
	timedOut := errors.Is(done.batch.Err, load.ErrTimeout)
	now := p.Job.engine.Store.EstimateNow()
	var suspects []task
	p.ended = p.ended[:0]
	for i, t := range done.tasks {
		switch result := &done.batch.Results[i]; {
		case !result.Transient:
			p.follow(t, result, now)
		case stopping: // cut short, not failed
		case fatal != nil || timedOut && len(done.tasks) == 1:
			p.end(t, Failed, result.Err)
		case timedOut:
			suspects = append(suspects, t)
		default:
			p.retry(t, t.Mode, now+failurePause*int64(t.tries+1), Failed, result.Err)
		}
	}
	if len(suspects) > 0 { // one slow id must not cost the others their turn
		p.isolating = slices.AppendSeq(p.isolating, slices.Chunk(suspects, (len(suspects)+isolateParts-1)/isolateParts))
	}
	p.OnBatch(&done.batch, p.ended, p.settling)
	return fatal
}

// follow decides what comes after one result.
func (p *Pump) follow(t task, result *Result, now int64) {
	switch outcome := result.Outcome; {
	case outcome == Retry:
		p.retry(t, t.Mode, now, Failed, result.Err)
	case outcome == Superseded && (t.Mode == Settle || p.Insist):
		p.retry(t, t.Mode, now, Superseded, nil)
	case outcome == Superseded:
		p.retry(t, AfterLoss, now, Superseded, nil)
	case outcome == Skipped && t.Mode == AfterLoss:
		p.end(t, Superseded, nil)
	case result.State.Kind == KindProvisional && outcome != Failed && t.tries < maxTries:
		if t.reported == Skipped {
			p.end(t, outcome, nil)
			t.reported = outcome
			p.settling++
		}
		t.Mode, t.notBefore, t.tries = Settle, result.State.Due, t.tries+1
		p.settles = append(p.settles, t)
	default:
		p.end(t, outcome, result.Err)
	}
}

// retry starts a task again from the capture, or ends it as giveUp.
func (p *Pump) retry(t task, mode Mode, notBefore int64, giveUp Outcome, err error) {
	if t.tries++; t.tries >= maxTries {
		p.end(t, giveUp, err)
		return
	}
	t.Mode, t.notBefore = mode, notBefore
	p.retries = append(p.retries, t)
}

func (p *Pump) end(t task, outcome Outcome, err error) {
	if t.reported != Skipped {
		p.settling--
	}
	if t.reported == Skipped || outcome == Failed {
		p.ended = append(p.ended, Ending{ID: t.ID, Outcome: outcome, Err: err, Replaces: t.reported})
	}
}
