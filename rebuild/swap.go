package rebuild

import (
	"bytes"
	"context"
	"errors"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/load"
)

// swap writes the rows of the wanted keys.
func (j *Job) swap(ctx context.Context, s *scratch, rows []load.Row, results []Result) {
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
func (j *Job) mayWrite(c *captured, row load.Row, result *Result, now int64) bool {
	switch {
	case row.Err == nil && !c.snap.Present() && row.Data == nil && !j.Format.HasExpiry():
		result.Outcome, result.State = Missing, j.absentForNoRow(c.key, now)
	case row.Err == nil:
		err := j.clash(c, row.Data, now)
		if err == nil {
			return true
		}
		result.Outcome, result.Err, result.State = Foreign, err, foreignState(c.state.Fingerprint, now)
	case errors.Is(row.Err, load.ErrPostponed):
		result.Outcome, result.Err = Retry, row.Err
	default:
		result.fail(row.Err, false)
	}
	return false
}

func (j *Job) checkLimits(value []byte) error {
	if len(value) > format.MaxValueBytes {
		return load.TooLarge(len(value))
	}
	return j.Format.CheckLimits(value)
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
	case bytes.Equal(old, data) || !j.writtenByUs(c, now) && format.SameData(old, data):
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
