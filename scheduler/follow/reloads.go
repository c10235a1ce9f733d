package follow

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/preheatd/preheatd/internal/pause"
)

// slowStart is when a start that is still waiting counts as a problem.
const slowStart = 3 * time.Second

var errWaiting = errors.New("following cannot begin until the transactions that are open on the server have ended")

// reload notes that a reload is owed.
func (l *listFollower) reload(why string) {
	select {
	case l.owed <- why:
	default:
	}
}

// awaitEarlier waits until a reload would see every commit that the list follower did not.
func (l *listFollower) awaitEarlier(ctx context.Context) error {
	visible := make(chan struct{})
	l.session.barrier.afterEarlier(ctx, func() { close(visible) })
	for slow := time.After(slowStart); ; {
		select {
		case <-visible:
			return nil
		case <-slow:
			l.session.setProblem(l.list.Name, errWaiting)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// requestReloads asks the runners for each reload that is owed, beginning with one for the start.
func (l *listFollower) requestReloads(ctx context.Context) error {
	s, name := l.session, l.list.Name
	if err := l.awaitEarlier(ctx); err != nil {
		return err
	}
	s.setProblem(name, nil)
	l.reload("following began")
	for {
		var why string
		select {
		case why = <-l.owed:
		case <-ctx.Done():
			return ctx.Err()
		}
		if pause.For(ctx, time.Until(s.backoff.next(name))) != nil {
			return ctx.Err()
		}
		select {
		case <-l.owed: // this request serves for that cause too
		default:
		}
		if err := l.requestReload(ctx); err != nil {
			return err
		}
		s.backoff.record(name, l.ids.Load().Len(), time.Now())
		l.log.Info("requested a reload", zap.String("because", why))
	}
}

// requestReload keeps trying. The request may belong on a dead cluster node, and
// hints for the other nodes must go on meanwhile.
func (l *listFollower) requestReload(ctx context.Context) error {
	s, name := l.session, l.list.Name
	for failed := false; ctx.Err() == nil; failed = true {
		err := s.Engine.Coord.RequestReload(ctx, name)
		if (err != nil || failed) && ctx.Err() == nil {
			s.setProblem(name, err)
		}
		if err == nil {
			return nil
		}
		_ = pause.For(ctx, s.CheckEvery)
	}
	return ctx.Err()
}
