package follow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// The waits after a list has failed. Finding again that its ids or keys are unfit takes reading all its ids.
const retryAfterFailure, retryAfterRefusal = 2 * time.Second, 30 * time.Second

// listFollower follows one list, for one plan. It begins with a
// reload, so whatever goes wrong, ending it and starting another loses nothing.
type listFollower struct {
	plan
	session *session
	latest  atomic.Pointer[hotkeys.List] // for the revision of its ids
	state   *listState

	matcher matcher
	queue   *queue
	owed    chan string // the cause of a reload that is yet to be requested
	ids     atomic.Pointer[hotkeys.IDSet]

	warnings rate.Sometimes
	sampled  bool // checkComposite has seen some ids

	cancel  context.CancelFunc
	done    chan struct{}
	err     error // these two are set before done is closed
	endedAt time.Time
}

func (s *session) newListFollower(p plan) *listFollower {
	l := &listFollower{
		session: s, plan: p, state: s.state(p.list.Name),
		owed: make(chan string, 1), done: make(chan struct{}), warnings: rate.Sometimes{Interval: warnEvery},
		queue: newQueue(func(id string) bool { return s.Engine.Coord.OnDeadNode(p.list.KeyPattern.Key(id)) }),
	}
	l.latest.Store(&p.list)
	return l
}

// start must come after the decoder has been given the list follower's routes.
func (l *listFollower) start(ctx context.Context) {
	ctx, l.cancel = context.WithCancel(ctx)
	go func() {
		defer close(l.done)
		l.err = l.run(ctx)
		l.endedAt = time.Now()
		if ctx.Err() == nil {
			l.state.setProblem(l.err)
		}
	}()
}

func (l *listFollower) stop() {
	l.cancel()
	<-l.done
}

// dueForRetry reports whether the list follower has ended, and another may do better for the list as it is now.
func (l *listFollower) dueForRetry(now hotkeys.List) bool {
	select {
	case <-l.done:
	default:
		return false
	}
	wait := retryAfterFailure
	_, refused := errors.AsType[*rebuild.BrokenError](l.err)
	if (refused || errors.Is(l.err, hotkeys.ErrTooManyIDs)) && now.IDsRevision == l.list.IDsRevision && now.IDsQuery == l.list.IDsQuery {
		wait = retryAfterRefusal
	}
	return time.Since(l.endedAt) >= wait
}

func (l *listFollower) run(ctx context.Context) error {
	engine := l.session.Engine
	job, err := engine.Job(l.list)
	if err != nil {
		return err
	}
	if err := job.Rows.Source.Check(ctx); err != nil {
		return err
	}
	ids := engine.IDs.Subscribe(l.list.Name, 0, 1)
	defer ids.Close()
	if err := l.updateIDs(ctx, job, ids); err != nil {
		return err
	}

	writer := rebuild.Writer{Job: job, Feed: l.queue, Workers: l.session.Workers, Insist: true}
	parts, ctx := errgroup.WithContext(ctx)
	writer.OnBatch = func(batch *rebuild.Batch, ended []rebuild.Ending, _ int) {
		if ctx.Err() == nil {
			l.session.Observe(l.list.Name, batch)
			l.finish(batch, ended)
		}
	}
	parts.Go(func() error { return writer.Run(ctx) })
	parts.Go(func() error { return l.keepIDs(ctx, job, ids) })
	parts.Go(func() error { return l.requestReloads(ctx) })
	return parts.Wait()
}

func (l *listFollower) keepIDs(ctx context.Context, job *rebuild.Job, source *hotkeys.Subscription) (err error) {
	for err == nil && pause.For(ctx, l.session.CheckEvery/4) == nil {
		err = l.updateIDs(ctx, job, source)
	}
	return cmp.Or(err, ctx.Err())
}

// updateIDs adopts the ids if they have changed. If only ids_query fails, the runner reports it.
func (l *listFollower) updateIDs(ctx context.Context, job *rebuild.Job, source *hotkeys.Subscription) error {
	ids, _, err := source.Update(ctx, *l.latest.Load())
	if ids == nil {
		return err
	}
	if err == nil {
		defer l.matcher.forget()
	}
	if l.ids.Swap(ids) == ids {
		return nil
	}
	return l.adopt(ctx, job, ids)
}

// adopt checks a new set of ids, and matches commits against it from now on.
func (l *listFollower) adopt(ctx context.Context, job *rebuild.Job, ids *hotkeys.IDSet) error {
	if err := job.ValidateUnlessKnown(ctx, hotkeys.AllOf(ids)); err != nil {
		return err
	}
	if l.list.KeyPattern.Single() {
		return nil
	}
	if !l.sampled {
		l.sampled = ids.Len() >= leastSample
		if err := l.checkComposite(ctx, ids); err != nil {
			return err
		}
	}
	next, err := newIndex(ctx, l.session.pool, ids, l.columns)
	if err != nil {
		return err
	}
	if late := l.matcher.adopt(next); len(late.ids) > 0 || late.lost != "" {
		l.session.barrier.afterEarlier(ctx, func() { l.deliver(late) })
	}
	return nil
}

// deliver takes the hints of a commit that is visible.
func (l *listFollower) deliver(h *hints) {
	if h.lost != "" {
		l.reload(h.lost)
	} else if !l.queue.add(h.ids) {
		l.reload("too many changed ids were waiting")
	}
}

// update is called after each of the session's checks.
func (l *listFollower) update(list hotkeys.List) {
	l.latest.Store(&list)
	if !l.queue.retryHeld() {
		l.reload("too many changed ids were waiting for a cluster node")
	}
}

func (l *listFollower) finish(batch *rebuild.Batch, ended []rebuild.Ending) {
	for _, end := range ended {
		if end.Replaces == policy.Skipped { // or else its flight ended when it was filled
			l.queue.finish(end.ID, end.Outcome == policy.Superseded)
		}
		if end.Outcome != policy.Failed {
			continue
		}
		// A reload would not mend a bad row. The commit that does is a hint again.
		if slices.ContainsFunc(batch.Results, func(r rebuild.Result) bool { return r.Transient || r.Outcome == policy.Retry }) {
			l.reload("a changed id could not be refreshed")
		}
		l.warnings.Do(func() {
			l.state.log.Warn("a changed id cannot be refreshed", zap.String("id", end.ID), zap.Error(end.Err))
		})
	}
}
