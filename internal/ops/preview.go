package ops

import (
	"context"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// Preview is [Warm] without the writes. With the counts it returns up to
// examples keys, unchanged ones last and fills before them. It calls progress
// with the number of ids done.
func Preview(ctx context.Context, job *rebuild.Job, ids *hotkeys.IDSet, workers, examples int, progress func(done int)) (Summary, []Finding, error) {
	summary, shown, done := Summary{Total: ids.Len()}, []Finding{}, 0
	err := compareEach(ctx, job, ids.Len(), workers, ids.At, func(rank int, c *Comparison) {
		summary.Counts[c.Outcome]++
		if c.Err != nil && len(summary.Problems) < problemsKept {
			summary.Problems = append(summary.Problems, rebuild.Ending{ID: c.ID, Outcome: c.Outcome, Err: c.Err})
		}
		switch c.Outcome {
		case policy.Filled:
			rank += ids.Len()
		case policy.Unchanged:
			rank += 2 * ids.Len()
		}
		shown = keepFirst(shown, examples, rank, func() Finding { return describe(job, c) })
		done++
		progress(done)
	})
	return summary, shown, err
}

// describe sets a key's bytes beside those that a refresh would write.
func describe(job *rebuild.Job, c *Comparison) Finding {
	f := newFinding(c.ID, c.Key.Name, c.Outcome.String(), c.Err)
	f.Current = Current(c.Key.Stored)
	if c.Outcome == policy.Changed {
		f.Differences = c.Differences()
	}
	// A foreign key's row may have failed to load, which would look like no row.
	if c.Outcome != policy.Failed && (c.Outcome != policy.Foreign || c.Data != nil) {
		value, _, _ := job.Rules.Put(c.Data, job.Now())
		f.Proposed = ExcerptOf(value)
	}
	return f
}
