package rebuild

import (
	"cmp"
	"context"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

// Comparison is one key beside its row.
type Comparison struct {
	ID, Key string
	State   State
	Stored  casscript.Snapshot
	Value   format.Value // what Stored holds, unless it is foreign
	Data    []byte       // from Postgres; nil if there is no row
	// Outcome is what a refresh would give: Changed, Unchanged, Filled, Missing, Foreign or Failed.
	Outcome Outcome
	Err     error // for Foreign and Failed
}

// Compare captures and loads one batch, within the list's cap, and writes nothing.
// The error is that of the load or the capture as a whole; the other side is filled in regardless.
func (j *Job) Compare(ctx context.Context, ids []string) ([]Comparison, error) {
	keys, now := j.capture(ctx, ids, nil)
	var batch Batch
	rows, err := j.load(ctx, ids, new([]byte), &batch)
	if err == nil {
		err = j.requireSomeRow(ctx, &batch)
	}
	comparisons := make([]Comparison, len(ids))
	for i := range keys {
		c := &keys[i]
		result, wanted := j.triage(c, Always, now)
		var data []byte
		if err == nil {
			data = rows[i].Data
		}
		if wanted && err != nil {
			result.fail(err, true)
		} else if wanted && j.mayWrite(c, rows[i], &result, now) {
			result.Outcome = j.outcomeOf(c, data, now)
		}
		if result.Outcome == Foreign {
			c.state = result.State
		}
		comparisons[i] = Comparison{
			ID: ids[i], Key: c.key, State: c.state, Stored: c.snap, Value: c.value, Data: data, Outcome: result.Outcome, Err: result.Err,
		}
	}
	return comparisons, cmp.Or(err, outage(keys))
}

// Proposed returns the bytes that a refresh would write now for data, or nil if the key would be absent.
func (j *Job) Proposed(data []byte) []byte {
	change, _ := j.change(&captured{}, data, new([]byte), j.engine.Store.EstimateNow())
	return change.Value
}
