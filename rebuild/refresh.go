package rebuild

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/load"
)

// scratch is the memory that one refresh needs, and the next can use again.
type scratch struct {
	keys    []captured
	wanted  []int // positions of the keys that are still on their way to a write
	ids     []string
	data    []byte
	values  []byte
	changes []casscript.Change
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Refresh captures, loads and swaps one batch. Each ask gets its own result.
func (j *Job) Refresh(ctx context.Context, asks []Ask) Batch {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	batch := Batch{Results: make([]Result, len(asks))}
	j.refresh(ctx, asks, s, &batch)

	// A batch in which Redis failed every key is an outage, not a set of bad ids.
	if batch.Err == nil && len(asks) > 0 && !slices.ContainsFunc(batch.Results, func(r Result) bool { return !r.Transient }) {
		batch.Err = batch.Results[0].Err
	}
	return batch
}

func (j *Job) refresh(ctx context.Context, asks []Ask, s *scratch, batch *Batch) {
	s.ids = s.ids[:0]
	for _, ask := range asks {
		s.ids = append(s.ids, ask.ID)
	}
	var now int64
	s.keys, now = j.captureFor(ctx, asks, s.ids[:j.affordable(ctx, s.ids)], s.keys[:0])
	for i := len(s.keys); i < len(asks); i++ {
		batch.Results[i] = Result{Outcome: Retry, Err: load.ErrPostponed}
	}
	s.wanted = s.wanted[:0]
	for i := range s.keys {
		var wanted bool
		batch.Results[i], wanted = j.triage(&s.keys[i], asks[i].Mode, now)
		if wanted {
			s.wanted = append(s.wanted, i)
		}
	}

	stamped := j.stamp(ctx, s, batch.Results)
	defer j.unstamp(ctx, stamped, s.keys, batch.Results)
	if len(s.wanted) == 0 {
		return
	}
	s.ids, s.data = s.ids[:0], s.data[:0]
	for _, i := range s.wanted {
		s.ids = append(s.ids, asks[i].ID)
	}
	rows, err := j.load(ctx, s.ids, &s.data, batch)
	if err == nil {
		err = j.requireSomeRow(ctx, batch)
	}
	if err == nil {
		err = ctx.Err() // the list was edited, or the lock lost, while the query ran
	}
	batch.Err = err
	if err != nil {
		for _, i := range s.wanted {
			batch.Results[i].fail(err, true)
		}
		return
	}
	j.swap(ctx, s, rows, batch.Results)
}

// triage decides whether a captured key goes on to be loaded. If not, the result is final.
func (j *Job) triage(c *captured, mode Mode, now int64) (result Result, wanted bool) {
	result.State = c.state
	switch kind := c.state.Kind; {
	case kind == KindUnknown:
		result.fail(c.err, !errors.Is(c.err, errOwnKey))
	case kind == KindAbsent:
		wanted = true
	case kind == KindForeign && (mode == AfterLoss || mode == Settle):
	case kind == KindForeign && j.OverwriteForeign && c.snap.Err == nil:
		wanted = true
	case kind == KindForeign:
		result.Outcome, result.Err = Foreign, c.err
	case mode == IfDue:
		wanted = c.state.Due <= now
	case mode == AfterLoss:
		wanted = j.writtenByUs(c, now)
	case mode == Settle:
		wanted = kind == KindProvisional && c.state.Due <= now
	default:
		wanted = true
	}
	return result, wanted
}

func (r *Result) fail(err error, transient bool) {
	r.Outcome, r.Err, r.Transient = Failed, err, transient
}
