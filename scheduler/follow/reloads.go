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

// requestReloads asks the runners for each reload that is owed, beginning with one for the start.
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
		if err := t.requestReload(ctx); err != nil {
			return err
		}
		s.pace.record(name, int(t.size.Load()), time.Now())
		t.log.Info("requested a reload", zap.String("because", why))
	}
}

// requestReload keeps trying. The request may belong on a dead cluster node, and
// hints for the other nodes must go on meanwhile.
func (t *tail) requestReload(ctx context.Context) error {
	s, name := t.session, t.list.Name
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
