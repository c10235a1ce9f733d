package rebuild

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/envelope"
	"github.com/preheatd/preheatd/internal/source"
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
	s.keys, now = j.capture(ctx, s.ids, s.keys[:0])
	s.wanted = s.wanted[:0]
	for i := range s.keys {
		var wanted bool
		if batch.Results[i], wanted = j.triage(&s.keys[i], asks[i].Mode, now); wanted {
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
	if batch.Err = err; err != nil {
		for _, i := range s.wanted {
			batch.Results[i].fail(err, true)
		}
		return
	}
	j.swap(ctx, s, rows, batch.Results)
}

// capture appends what Redis holds for each id. now is from before any later load.
func (j *Job) capture(ctx context.Context, ids []string, into []captured) (keys []captured, now int64) {
	names := j.List.KeyPattern.Keys(ids)
	keys = slices.Grow(into, len(ids))[:len(ids)]
	if _, err := j.engine.Store.Now(ctx); err != nil {
		for i := range keys {
			keys[i] = captured{key: names[i], err: err}
		}
		return keys, 0
	}
	snaps := j.engine.Store.Capture(ctx, names)
	now = j.engine.Store.EstimateNow()
	size, present := 0, 0
	for i, snap := range snaps {
		keys[i] = captured{key: names[i], snap: snap}
		if j.mayHitOwn && strings.HasPrefix(names[i], j.engine.Board.Prefix()) {
			keys[i].err = errOwnKey
			continue
		}
		j.classify(&keys[i], now)
		if len(snap.Value) > 0 {
			size, present = size+len(snap.Value), present+1
		}
	}
	j.noteSize(size, present)
	return keys, now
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

// swap writes the rows of the wanted keys.
func (j *Job) swap(ctx context.Context, s *scratch, rows []source.Row, results []Result) {
	now := j.engine.Store.EstimateNow()
	s.values, s.changes = s.values[:0], s.changes[:0]
	type intent struct {
		at      int
		outcome Outcome
		expiry  int64
	}
	intents := make([]intent, 0, len(rows))
	for n, row := range rows {
		i := s.wanted[n]
		c, result := &s.keys[i], &results[i]
		if !j.mayWrite(c, row, result, now) {
			continue
		}
		change, expiry := j.change(c, row.Data, &s.values, now)
		if err := j.checkLimits(change.Value); err != nil {
			result.fail(err, false)
			continue
		}
		s.changes = append(s.changes, change)
		intents = append(intents, intent{at: i, outcome: j.outcomeOf(c, row.Data, now), expiry: expiry})
	}

	for n, swapped := range j.engine.Store.Swap(ctx, s.changes) {
		intent, change := intents[n], &s.changes[n]
		result := &results[intent.at]
		if !result.noteSwap(swapped) {
			continue
		}
		result.Outcome = intent.outcome
		if change.Action == casscript.Delete {
			result.State = j.absentForNoRow(change.Key, now)
			continue
		}
		after := casscript.Snapshot{Value: change.Value, ExpireAt: change.Time}
		if change.Action == casscript.Fill {
			after.ExpireAt = swapped.ExpireAt
		}
		result.State, _ = j.stateOf(change.Key, after, intent.expiry, intent.outcome != Missing, j.fillTime(after, now))
		result.State.Fingerprint = j.fingerprint(after)
		result.State.Due = max(result.State.Due, now+j.timing.row.grain)
	}
}

// fillTime is a moment at which a value just written is seen as it is. A slow
// swap stamps a fill later than now, which would hide its mark.
func (j *Job) fillTime(after casscript.Snapshot, now int64) int64 {
	if after.ExpireAt > 0 && after.ExpireAt%casscript.MarkSpan == 0 {
		return max(now, after.ExpireAt-j.timing.fillLife)
	}
	return now
}

// noteSwap records a change that was not applied, and reports whether it was.
func (r *Result) noteSwap(swapped casscript.Result) (applied bool) {
	switch swapped.Outcome {
	case casscript.Refused:
		r.Outcome = Superseded
	case casscript.Unknown:
		r.Outcome, r.Err = Retry, swapped.Err
	case casscript.Rejected:
		r.fail(swapped.Err, true)
	case casscript.Applied:
		return true
	}
	return false
}

// mayWrite reports whether a loaded row leads to a change. If not, it sets the result.
func (j *Job) mayWrite(c *captured, row source.Row, result *Result, now int64) bool {
	switch {
	case row.Err == nil && !c.snap.Present() && row.Data == nil && !j.Format.HasExpiry():
		result.Outcome, result.State = Missing, j.absentForNoRow(c.key, now)
	case row.Err == nil:
		err := j.clash(c, row.Data)
		if err == nil {
			return true
		}
		result.Outcome, result.Err, result.State = Foreign, err, foreignState(c.state.Fingerprint, now)
	case errors.Is(row.Err, source.ErrPostponed):
		result.Outcome, result.Err = Retry, row.Err
	default:
		result.fail(row.Err, false)
	}
	return false
}

// clash finds the foreign values that a format of bare data cannot tell by reading alone.
func (j *Job) clash(c *captured, data []byte) error {
	if !c.snap.Present() || j.OverwriteForeign || c.snap.Sealed() && bytes.Equal(c.snap.Value, data) {
		return nil
	}
	if data == nil && j.List.ValueColumn == "" {
		data = []byte("{}") // what the key would hold, if there were a row
	}
	return j.Format.Clash(c.snap.Value, data)
}

func (j *Job) checkLimits(value []byte) error {
	if len(value) > envelope.MaxValueBytes {
		return source.TooLarge(len(value))
	}
	return j.Format.CheckLimits(value)
}

// change builds the guarded write of data, and returns the expiry in its bytes.
func (j *Job) change(c *captured, data []byte, values *[]byte, now int64) (change casscript.Change, expiry int64) {
	change = casscript.Change{Key: c.key, Before: c.snap, CompareExpiry: c.canRepeat()}
	if data == nil && !j.Format.HasExpiry() {
		change.Action = casscript.Delete
		return change, 0
	}
	from, life := len(*values), j.timing.cycle(data != nil).life
	*values, expiry = j.Format.Append(*values, data, now, now+life)
	change.Value = (*values)[from:]

	switch {
	case !c.snap.Present():
		change.Action, change.Time = casscript.Fill, j.timing.fillLife
	case c.young:
		// Still a fill, of about the same age, with an expiry that no earlier capture has.
		change.Time = c.snap.ExpireAt - casscript.MarkSpan
	case expiry == 0:
		change.Time = casscript.Seal(change.Value, now+life)
	case j.timing.hardTTL == casscript.NoExpiry || j.List.HardTTL == 0 && c.snap.Persistent():
		change.Time = casscript.NoExpiry
	default:
		change.Time = casscript.Unmarked(now + j.timing.hardTTL)
	}
	return change, expiry
}

// canRepeat reports whether an application could write the same bytes again.
func (c *captured) canRepeat() bool { return c.snap.Present() && c.value.Expiry == 0 }

func (j *Job) outcomeOf(c *captured, data []byte, now int64) Outcome {
	switch old := c.value.Data; {
	case data == nil:
		return Missing
	case !c.snap.Present():
		return Filled
	case old == nil:
		return Changed
	// Our own values are always spelled alike, so only an application's need parsing.
	case bytes.Equal(old, data) || !j.writtenByUs(c, now) && envelope.SameData(old, data):
		return Unchanged
	default:
		return Changed
	}
}

// absentForNoRow is the state of a key that is rightly absent.
func (j *Job) absentForNoRow(key string, now int64) State {
	return State{
		Kind: KindNoRow, Due: max(j.timing.noRow.due(key, now+j.timing.noRow.life), now+j.timing.noRow.grain),
		Fingerprint: j.fingerprint(casscript.Snapshot{ExpireAt: casscript.Absent}),
	}
}
