package rebuild

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/pause"
)

// Expiration is the end of an [Engine.Expire].
type Expiration struct {
	Shortened    int       `json:"shortened"`
	AlreadyShort int       `json:"already_short"`
	Absent       int       `json:"absent"`
	Superseded   int       `json:"superseded"` // written or deleted after the capture
	Foreign      int       `json:"foreign"`    // not a string
	Failed       int       `json:"failed"`
	Problems     []Finding `json:"problems"`
}

// Ended is the number of ids that have an outcome.
func (x *Expiration) Ended() int {
	return x.Shortened + x.AlreadyShort + x.Absent + x.Superseded + x.Foreign + x.Failed
}

type expirer struct {
	job      *Job
	ids      *hotkeys.IDSet
	grace    int64
	progress func(done int)

	mu     sync.Mutex
	result Expiration
	fills  []target
}

// target is an id's position and, for a fill, the expiry that it was first seen with.
type target struct {
	position int
	expireAt int64
}

// Expire lets each key live for grace at most, if it is still as captured. It
// reads no rows, but keeps to the list's cap: each key will cost someone a load.
//
// A fill's expiry is its mark, and tells its age. Any shorter one would let the
// next refresh settle it at once, perhaps with a row from before a commit. So
// fills go last, when they are old enough to settle anyway, and keep their mark.
func (e *Engine) Expire(ctx context.Context, list hotkeys.List, ids *hotkeys.IDSet, grace time.Duration, workers int, progress func(done int)) (Expiration, error) {
	list.Format, list.TimeZone, list.HardTTL = "raw", "", 0 // any string will do
	job, err := e.Job(list)
	if err != nil {
		return Expiration{Problems: []Finding{}}, err
	}
	x := &expirer{job: job, ids: ids, grace: grace.Milliseconds(), progress: progress, result: Expiration{Problems: []Finding{}}}
	err = job.walk(ctx, ids.Len(), workers, func(ctx context.Context, from, to int) error {
		targets := make([]target, to-from)
		for n := range targets {
			targets[n].position = from + n
		}
		return x.batch(ctx, targets)
	})
	if err == nil && len(x.fills) > 0 {
		if err = pause.For(ctx, casscript.SettleAfter+casscript.MarkSpan*time.Millisecond); err == nil {
			err = job.walk(ctx, len(x.fills), workers, func(ctx context.Context, from, to int) error { return x.batch(ctx, x.fills[from:to]) })
		}
	}
	return x.result, err
}

func (x *expirer) batch(ctx context.Context, targets []target) (err error) {
	ids := make([]string, len(targets))
	for n, t := range targets {
		ids[n] = x.ids.At(t.position)
	}
	for len(ids) > 0 && err == nil {
		n := x.job.affordable(ctx, ids)
		err = x.shorten(ctx, targets[:n], ids[:n])
		targets, ids = targets[n:], ids[n:]
	}
	return err
}

func (x *expirer) shorten(ctx context.Context, targets []target, ids []string) error {
	engine, list := x.job.engine, x.job.List
	if list.MaxKeysPerSecond > 0 {
		if _, err := engine.Coord.AwaitCap(ctx, list.Name, len(targets), list.MaxKeysPerSecond); err != nil {
			return err
		}
	}
	keys, now := x.job.capture(ctx, ids, nil)
	if err := outage(keys); err != nil {
		return err
	}

	var changes []casscript.Change
	var changed []target
	x.mu.Lock()
	for n, t := range targets {
		if change, wanted := x.decide(t, &keys[n], now); wanted {
			changes, changed = append(changes, change), append(changed, t)
		}
	}
	x.mu.Unlock()
	results := engine.Store.Swap(ctx, changes)

	x.mu.Lock()
	defer x.mu.Unlock()
	for n, swapped := range results {
		switch {
		case swapped.Outcome == casscript.Applied:
			x.result.Shortened++
		case swapped.Outcome == casscript.Refused:
			x.result.Superseded++
		case ctx.Err() == nil: // not tried again: a new capture might be of a newer value
			x.problem(changed[n], &x.result.Failed, Failed, swapped.Err)
		}
	}
	x.progress(x.result.Ended())
	return nil
}

// decide returns the change for a key, or else counts or defers it.
func (x *expirer) decide(t target, c *captured, now int64) (change casscript.Change, wanted bool) {
	_, marked := c.snap.SettleAt(now, casscript.ProvisionalLife.Milliseconds())
	waited := t.expireAt != 0
	switch {
	case c.state.Kind == KindUnknown:
		x.problem(t, &x.result.Failed, Failed, c.err)
	case waited && c.snap.ExpireAt != t.expireAt && c.snap.Present():
		x.result.Superseded++
	case errors.Is(c.snap.Err, casscript.ErrNotString):
		x.problem(t, &x.result.Foreign, Foreign, c.snap.Err)
	case !c.snap.Present():
		x.result.Absent++
	case c.snap.ExpireAt > 0 && c.snap.ExpireAt <= now+x.grace:
		x.result.AlreadyShort++
	case waited:
		// It is earlier than the captured expiry, which the swap compares.
		until := now + x.grace
		return casscript.ExpiryChange(c.key, c.snap, until-until%casscript.MarkSpan), true
	case marked:
		x.fills = append(x.fills, target{t.position, c.snap.ExpireAt})
	default:
		return casscript.Change{Key: c.key, Action: casscript.Shorten, Before: c.snap, CompareExpiry: true, Time: x.grace}, true
	}
	return change, false
}

func (x *expirer) problem(t target, count *int, outcome Outcome, cause error) {
	*count++
	x.result.Problems = keepFirst(x.result.Problems, problemsKept, t.position, func() Finding {
		id := x.ids.At(t.position)
		return newFinding(id, x.job.List.KeyPattern.Key(id), outcome.String(), cause)
	})
}
