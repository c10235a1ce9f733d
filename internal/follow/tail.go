package follow

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/rebuild"
)

const (
	// complainEvery spaces a list's warnings.
	complainEvery = 10 * time.Second
	// slowStart is when a start that is still waiting counts as a problem.
	slowStart = 3 * time.Second
)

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

	cancel  context.CancelFunc
	done    chan struct{}
	err     error // these two are set before done is closed
	endedAt time.Time
}

func (s *session) newTail(list hotkeys.List, p plan) *tail {
	t := &tail{
		session: s, list: list, plan: p, log: s.Log.With(zap.String("list", list.Name)),
		queue: newQueue(), owed: make(chan string, 1), done: make(chan struct{}),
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

func (t *tail) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

func (t *tail) run(ctx context.Context) error {
	engine := t.session.Engine
	job, err := engine.Job(t.list)
	if err != nil {
		return err
	}
	if err := job.Query.Check(ctx); err != nil {
		return err
	}
	roster := engine.Roster(0, 1)
	ids, err := roster.Update(ctx, t.list)
	if ids == nil {
		return err
	}
	if err := job.VetUnlessKnown(ctx, ids, false); err != nil {
		return err
	}
	if err := t.adopt(ctx, ids); err != nil {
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
	parts.Go(func() error { return t.keepIDs(ctx, job, roster, ids) })
	parts.Go(func() error { return t.requestReloads(ctx) })
	return parts.Wait()
}

func (t *tail) keepIDs(ctx context.Context, job *rebuild.Job, roster *rebuild.Roster, ids *hotkeys.IDSet) error {
	for pause.For(ctx, t.session.CheckEvery/4) == nil {
		// If only ids_query fails, the runner reports it.
		next, err := roster.Update(ctx, *t.latest.Load())
		if next == nil {
			return err
		}
		if next != ids {
			ids = next
			if err := job.VetUnlessKnown(ctx, ids, false); err != nil {
				return err
			}
			if err := t.adopt(ctx, ids); err != nil {
				return err
			}
		}
		if err == nil {
			t.matcher.forget()
		}
	}
	return ctx.Err()
}

func (t *tail) adopt(ctx context.Context, ids *hotkeys.IDSet) error {
	if t.size.Store(int64(ids.Len())); t.list.KeyPattern.Single() {
		return nil
	}
	next, err := newIndex(ctx, t.session.pool, ids, t.plan.sources)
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

func (t *tail) reload(why string) {
	select {
	case t.owed <- why:
	default:
	}
}

// awaitEarlier waits until a reload would see every commit that the tail did not.
func (t *tail) awaitEarlier(ctx context.Context) error {
	visible := make(chan struct{})
	t.session.gate.afterEarlier(ctx, func() { close(visible) })
	for slow := time.After(slowStart); ; {
		select {
		case <-visible:
			return nil
		case <-slow:
			t.session.setProblem(t.list.Name, errWaiting)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *tail) requestReloads(ctx context.Context) error {
	s, name := t.session, t.list.Name
	if err := t.awaitEarlier(ctx); err != nil {
		return err
	}
	s.setProblem(name, nil)
	t.reload("following began")
	for {
		var why string
		select {
		case why = <-t.owed:
		case <-ctx.Done():
			return ctx.Err()
		}
		if pause.For(ctx, time.Until(s.pace.next(name))) != nil {
			return ctx.Err()
		}
		select {
		case <-t.owed: // this request serves for that cause too
		default:
		}
		if err := s.Engine.Board.RequestReload(ctx, name); err != nil {
			return err
		}
		s.pace.record(name, int(t.size.Load()), time.Now())
		t.log.Info("requested a reload", zap.String("because", why))
	}
}
