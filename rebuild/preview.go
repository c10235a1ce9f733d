package rebuild

import (
	"context"

	"github.com/preheatd/preheatd/hotkeys"
)

// Preview is [Job.Warm] without the writes. With the counts it returns up to
// examples keys, unchanged ones last and fills before them. It calls progress
// with the number of ids done.
func (j *Job) Preview(ctx context.Context, ids *hotkeys.IDSet, workers, examples int, progress func(done int)) (Summary, []Finding, error) {
	summary, shown, done := Summary{Total: ids.Len()}, []Finding{}, 0
	err := j.compareEach(ctx, ids.Len(), workers, ids.At, func(rank int, c *Comparison) {
		summary.Counts[c.Outcome]++
		if c.Err != nil && len(summary.Problems) < problemsKept {
			summary.Problems = append(summary.Problems, Ending{ID: c.ID, Outcome: c.Outcome, Err: c.Err})
		}
		switch c.Outcome {
		case Filled:
			rank += ids.Len()
		case Unchanged:
			rank += 2 * ids.Len()
		}
		shown = keepFirst(shown, examples, rank, func() Finding { return j.Describe(c) })
		done++
		progress(done)
	})
	return summary, shown, err
}

// Describe sets a key's bytes beside those that a refresh would write.
func (j *Job) Describe(c *Comparison) Finding {
	f := newFinding(c.ID, c.Key, c.Outcome.String(), c.Err)
	f.Current = c.Current()
	if c.Outcome == Changed {
		f.Differences = c.Differences()
	}
	// A foreign key's row may have failed to load, which would look like no row.
	if c.Outcome != Failed && (c.Outcome != Foreign || c.Data != nil) {
		f.Proposed = ExcerptOf(j.Proposed(c.Data))
		if f.Proposed == nil && c.Data != nil {
			f.Proposed = &Excerpt{}
		}
	}
	return f
}
