package follow

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/preheatd/preheatd/internal/pause"
)

const (
	// slowStart is when a start that is still waiting counts as a problem.
	slowStart      = 3 * time.Second
	firstReloadGap = 250 * time.Millisecond
	// The gap grows to a millisecond for each id of the list, within these bounds.
	smallListGap, largeListGap = 10 * time.Second, time.Minute
)

// reloadBackoff spaces a list's reloads ever further apart while their causes keep coming.
type reloadBackoff struct {
	next time.Time // the earliest time for another
	gap  time.Duration
}

func (b *reloadBackoff) record(ids int, now time.Time) {
	longest := min(max(time.Duration(ids)*time.Millisecond, smallListGap), largeListGap)
	if b.gap = min(2*b.gap, longest); now.Sub(b.next) > longest {
		b.gap = firstReloadGap
	}
	b.next = now.Add(b.gap)
}

var errWaiting = errors.New("following cannot begin until the transactions that are open on the server have ended")

// reload notes that a reload is owed.
func (l *listFollower) reload(why string) {
	select {
	case l.owed <- why:
	default:
	}
}

// requestReloads asks the runners for each reload that is owed, beginning with one for the start.
func (l *listFollower) requestReloads(ctx context.Context) error {
	// That one waits until it would see every commit that the list follower did not.
	visible, slow := make(chan struct{}, 1), time.After(slowStart)
	l.session.barrier.afterEarlier(ctx, func() { visible <- struct{}{} })
	var owed <-chan string
	for {
		select {
		case <-slow:
			l.state.setProblem(errWaiting)
		case <-visible:
			slow, owed = nil, l.owed
			l.state.setProblem(nil)
			l.reload("following began")
		case why := <-owed:
			l.requestReload(ctx, why)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// requestReload keeps trying. The request may belong on a dead cluster node, and
// hints for the other nodes must go on meanwhile.
func (l *listFollower) requestReload(ctx context.Context, why string) {
	wait := time.Until(l.state.reloads.next)
	for failed := false; pause.For(ctx, wait) == nil; wait, failed = l.session.CheckEvery, true {
		select {
		case <-l.owed: // this request serves for that cause too
		default:
		}
		err := l.session.Engine.Coord.RequestReload(ctx, l.list.Name)
		if (err != nil || failed) && ctx.Err() == nil {
			l.state.setProblem(err)
		}
		if err == nil {
			l.state.reloads.record(l.ids.Load().Len(), time.Now())
			l.state.log.Info("requested a reload", zap.String("because", why))
			return
		}
	}
}
