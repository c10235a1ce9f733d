package follow

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/rebuild"
)

// The waits after a list has failed. Finding again that its ids or keys are unfit takes reading all its ids.
const retryAfterFailure, retryAfterRefusal = 2 * time.Second, 30 * time.Second

// tail follows one list, for one definition and one plan. It begins with a
// reload, so whatever goes wrong, ending it and starting another loses nothing.
type tail struct {
	session *session
	list    hotkeys.List
	latest  atomic.Pointer[hotkeys.List] // for the revision of its ids
	plan    plan
	log     *zap.Logger

	matcher matcher
	queue   *queue
	owed    chan string // the cause of a reload that is yet to be requested
	size    atomic.Int64

	complainedAt time.Time
	sampled      bool // checkComposite has seen some ids

	cancel  context.CancelFunc
	done    chan struct{}
	err     error // these two are set before done is closed
	endedAt time.Time
}

func (s *session) newTail(list hotkeys.List, p plan) *tail {
	t := &tail{
		session: s, list: list, plan: p, log: s.Log.With(zap.String("list", list.Name)),
		owed: make(chan string, 1), done: make(chan struct{}),
		queue: newQueue(func(id string) bool { return s.Engine.Coord.OnDeadNode(list.KeyPattern.Key(id)) }),
	}
	t.latest.Store(&list)
	return t
}

// start must come after the decoder has been given the tail's routes.
func (t *tail) start(ctx context.Context) {
	ctx, t.cancel = context.WithCancel(ctx)
	go func() {
		defer close(t.done)
		t.err = t.run(ctx)
		t.endedAt = time.Now()
		if ctx.Err() == nil {
			t.session.setProblem(t.list.Name, t.err)
		}
	}()
}

func (t *tail) stop() {
	t.cancel()
	<-t.done
}

// dueForRetry reports whether the tail has ended, and another may do better for the list as it is now.
func (t *tail) dueForRetry(now hotkeys.List) bool {
	select {
	case <-t.done:
	default:
		return false
	}
	wait := retryAfterFailure
	_, refused := errors.AsType[*rebuild.BrokenError](t.err)
	if (refused || errors.Is(t.err, hotkeys.ErrTooManyIDs)) && now.IDsRevision == t.list.IDsRevision && now.IDsQuery == t.list.IDsQuery {
		wait = retryAfterRefusal
	}
	return time.Since(t.endedAt) >= wait
}

func (t *tail) run(ctx context.Context) error {
	engine := t.session.Engine
	job, err := engine.Job(t.list)
	if err != nil {
		return err
	}
	if err := job.Source.Check(ctx); err != nil {
		return err
	}
	ids := engine.IDs.Subscribe(t.list.Name, 0, 1)
	defer ids.Close()
	if _, err := t.updateIDs(ctx, job, ids); err != nil {
		return err
	}

	pump := rebuild.Pump{Job: job, Feed: t.queue, Workers: t.session.Workers, Insist: true}
	parts, ctx := errgroup.WithContext(ctx)
	pump.OnBatch = func(batch *rebuild.Batch, ended []rebuild.Ending, _ int) {
		if ctx.Err() == nil {
			t.session.Observe(t.list.Name, batch)
			t.finish(batch, ended)
		}
	}
	parts.Go(func() error { return pump.Run(ctx) })
	parts.Go(func() error { return t.keepIDs(ctx, job, ids) })
	parts.Go(func() error { return t.requestReloads(ctx) })
	parts.Go(func() error { return t.retryHeld(ctx) })
	return parts.Wait()
}

func (t *tail) keepIDs(ctx context.Context, job *rebuild.Job, ids *hotkeys.Subscription) error {
	for pause.For(ctx, t.session.CheckEvery/4) == nil {
		current, err := t.updateIDs(ctx, job, ids)
		if err != nil {
			return err
		}
		if current {
			t.matcher.forget()
		}
	}
	return ctx.Err()
}

// updateIDs adopts the ids if they have changed. If only ids_query fails, they are not current, and the runner reports it.
func (t *tail) updateIDs(ctx context.Context, job *rebuild.Job, ids *hotkeys.Subscription) (current bool, err error) {
	change, readErr := ids.Update(ctx, *t.latest.Load())
	if change.IDs == nil {
		return false, readErr
	}
	if change.IDs != change.Before {
		err = t.adopt(ctx, job, change.IDs)
	}
	return readErr == nil, err
}

// adopt checks a new set of ids, and matches commits against it from now on.
func (t *tail) adopt(ctx context.Context, job *rebuild.Job, ids *hotkeys.IDSet) error {
	if err := job.VetUnlessKnown(ctx, hotkeys.AllOf(ids)); err != nil {
		return err
	}
	t.size.Store(int64(ids.Len()))
	if t.list.KeyPattern.Single() {
		return nil
	}
	if !t.sampled {
		t.sampled = ids.Len() >= leastSample
		if err := t.checkComposite(ctx, ids); err != nil {
			return err
		}
	}
	next, err := newIndex(ctx, t.session.pool, ids, t.plan.columns)
	if err != nil {
		return err
	}
	if late := t.matcher.adopt(next); len(late.ids) > 0 || late.lost != "" {
		t.session.gate.afterEarlier(ctx, func() { t.deliver(late) })
	}
	return nil
}

// deliver takes the hints of a commit that is visible.
func (t *tail) deliver(h *hints) {
	if h.lost != "" {
		t.reload(h.lost)
	} else if !t.queue.add(h.ids) {
		t.reload("too many changed ids were waiting")
	}
}

func (t *tail) retryHeld(ctx context.Context) error {
	for pause.For(ctx, t.session.CheckEvery) == nil {
		if !t.queue.retryHeld() {
			t.reload("too many changed ids were waiting for a cluster node")
		}
	}
	return ctx.Err()
}

func (t *tail) finish(batch *rebuild.Batch, ended []rebuild.Ending) {
	for _, end := range ended {
		if end.Replaces == rebuild.Skipped { // or else its flight ended when it was filled
			t.queue.finish(end.ID, end.Outcome == rebuild.Superseded)
		}
		if end.Outcome != rebuild.Failed {
			continue
		}
		// A reload would not mend a bad row. The commit that does is a hint again.
		if slices.ContainsFunc(batch.Results, func(r rebuild.Result) bool { return r.Transient || r.Outcome == rebuild.Retry }) {
			t.reload("a changed id could not be refreshed")
		}
		if time.Since(t.complainedAt) > complainEvery {
			t.complainedAt = time.Now()
			t.log.Warn("a changed id cannot be refreshed", zap.String("id", end.ID), zap.Error(end.Err))
		}
	}
}
