package ops

import (
	"cmp"
	"context"
	"errors"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// Comparison is one key beside its row.
type Comparison struct {
	ID   string
	Key  policy.Key
	Data []byte // from Postgres; nil if there is no row
	// Outcome is what a warm would give: Changed, Unchanged, Filled, Missing, Foreign or Failed.
	Outcome policy.Outcome
	Err     error // for Foreign and Failed

	agrees bool
}

// Compare captures and loads as many of the ids as fit in one batch, within the list's cap, and writes nothing.
// The error is that of the load or the capture as a whole; the other side is filled in regardless.
func Compare(ctx context.Context, job *rebuild.Job, ids []string) ([]Comparison, error) {
	names, snaps := job.Keys.Capture(ctx, ids, true)
	rows, err := job.Rows.Load(ctx, ids[:len(snaps)], new([]byte), new(rebuild.Cost))
	comparisons, shape := make([]Comparison, len(snaps)), job.Rows.Source.Shape()
	for i, snap := range snaps {
		row := load.Row{Err: err}
		if err == nil {
			row = rows[i]
		}
		c := &comparisons[i]
		*c = Comparison{ID: ids[i], Key: job.Rules.Classify(names[i], snap), Data: row.Data}
		switch outcome, wanted := new(policy.Memory).Plan(&c.Key, policy.Force, 0); {
		case !wanted:
			c.Outcome, c.Err = outcome, c.Key.Err
		case errors.Is(row.Err, load.ErrPostponed):
			c.Outcome = policy.Retry
		case row.Err != nil:
			c.Outcome, c.Err = policy.Failed, row.Err
		default:
			c.Outcome, c.agrees, c.Err = c.Key.Compare(policy.Read{Data: row.Data, Shape: shape})
		}
	}
	return comparisons, cmp.Or(err, rebuild.Outage(snaps))
}

// Verdict is how a key stands to its row.
type Verdict string

// The verdicts.
const (
	Matches     Verdict = "matches"
	Differs     Verdict = "different"
	RowGone     Verdict = "row_gone"     // the key holds a row that Postgres lacks
	RowAppeared Verdict = "row_appeared" // the key says that there is no row
	KeyAbsent   Verdict = "absent"       // and there is a row
	KeyForeign  Verdict = "foreign"
	Unverified  Verdict = "failed"
	// Changing is a key that differed at every read, and held other data each time.
	Changing Verdict = "changing"
)

// Verdict is that of a single read.
func (c *Comparison) Verdict() Verdict {
	switch {
	case c.Outcome == policy.Foreign:
		return KeyForeign
	case c.Outcome == policy.Failed || c.Outcome == policy.Retry:
		return Unverified
	case c.agrees:
		return Matches
	case c.Data == nil:
		return RowGone
	case c.Key.Kind == policy.KindAbsent:
		return KeyAbsent
	case c.Key.Kind == policy.KindNoRow:
		return RowAppeared
	}
	return Differs
}
