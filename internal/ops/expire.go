package ops

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// Expiration is the end of an [Expire].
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
	store    *casscript.Store
	keys     *rebuild.Keys
	ids      *hotkeys.IDSet
	grace    time.Duration
	progress func(done int)

	mu     sync.Mutex
	result Expiration
}

// Expire lets each key live for grace at most, if it is still as captured. It
// reads no rows, but keeps to the list's cap: each key will cost someone a load.
func Expire(ctx context.Context, engine *rebuild.Engine, list hotkeys.List, ids *hotkeys.IDSet, grace time.Duration, workers int, progress func(done int)) (Expiration, error) {
	x := &expirer{store: engine.Store, keys: engine.Keys(list), ids: ids, grace: grace, progress: progress, result: Expiration{Problems: []Finding{}}}
	err := walk(ctx, x.keys, ids.Len(), workers, func(ctx context.Context, from, to int) error {
		_, err := x.keys.AwaitCap(ctx, to-from)
		for done := 0; from < to && err == nil; from += done {
			done, err = x.shorten(ctx, from, to)
		}
		return err
	})
	return x.result, err
}

func (x *expirer) shorten(ctx context.Context, from, to int) (done int, err error) {
	names, snaps := x.keys.Capture(ctx, x.ids.Range(from, to), true)
	if err := rebuild.Outage(snaps); err != nil {
		return 0, err
	}
	var changes []casscript.Change
	wanted, now := make([]bool, len(snaps)), x.store.EstimateNow()
	for i, snap := range snaps {
		var change casscript.Change
		if change, wanted[i] = policy.Shorten(names[i], snap, x.grace, now); wanted[i] {
			changes = append(changes, change)
		}
	}
	results := x.store.Swap(ctx, changes)

	x.mu.Lock()
	defer x.mu.Unlock()
	for i, snap := range snaps {
		switch {
		case wanted[i]:
			x.record(ctx, from+i, names[i], results[0])
			results = results[1:]
		case errors.Is(snap.Err, casscript.ErrNotString):
			x.problem(from+i, names[i], &x.result.Foreign, policy.Foreign, snap.Err)
		case snap.Err != nil:
			x.problem(from+i, names[i], &x.result.Failed, policy.Failed, snap.Err)
		case snap.Present():
			x.result.AlreadyShort++
		default:
			x.result.Absent++
		}
	}
	x.progress(x.result.Ended())
	return len(snaps), nil
}

func (x *expirer) record(ctx context.Context, position int, key string, swapped casscript.Result) {
	switch {
	case swapped.Outcome == casscript.Applied:
		x.result.Shortened++
	case swapped.Outcome == casscript.Refused:
		x.result.Superseded++
	case ctx.Err() == nil: // not tried again: a new capture might be of a newer value
		x.problem(position, key, &x.result.Failed, policy.Failed, swapped.Err)
	}
}

func (x *expirer) problem(position int, key string, count *int, outcome policy.Outcome, cause error) {
	*count++
	x.result.Problems = keepFirst(x.result.Problems, problemsKept, position, func() Finding {
		return newFinding(x.ids.At(position), key, outcome.String(), cause)
	})
}
