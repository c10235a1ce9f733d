package ops

import (
	"context"
	"errors"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// problemsKept bounds the ids that a summary names.
const problemsKept = 100

// Summary is how far a [Warm] or a [Preview] has got.
type Summary struct {
	Total    int
	Counts   policy.Counts
	Settling int              // writes whose second read is still to come
	Problems []rebuild.Ending // the first ids that were foreign or failed
}

// Ended is the number of ids that have an outcome.
func (s *Summary) Ended() (ended int) {
	for _, count := range s.Counts {
		ended += count
	}
	return ended
}

func (s *Summary) add(ending rebuild.Ending) {
	s.Counts[ending.Outcome]++
	if ending.Replaces != policy.Skipped {
		s.Counts[ending.Replaces]--
	}
	if ending.Err != nil && len(s.Problems) < problemsKept {
		s.Problems = append(s.Problems, ending)
	}
}

// Warm writes every id of the scope, due or not, and returns when its fills have
// settled. It calls progress after each batch. With an error, some ids were not reached.
func Warm(ctx context.Context, engine *rebuild.Engine, job *rebuild.Job, scope hotkeys.Scope, workers int, progress func(*Summary)) (summary Summary, err error) {
	summary.Total = scope.Len()
	err = WhileUnedited(ctx, engine.Registry, job.List, func(ctx context.Context) error { return warm(ctx, job, scope, workers, &summary, progress) })
	if errors.Is(err, ErrEdited) {
		// Until it noticed the edit, it may have written over what a daemon had reloaded.
		if list, readErr := engine.Registry.List(ctx, job.List.Name); readErr == nil && list.Definition() != job.List.Definition() {
			err = errors.Join(err, engine.Coord.RequestReload(ctx, job.List.Name))
		}
	}
	return summary, err
}

func warm(parent context.Context, job *rebuild.Job, scope hotkeys.Scope, workers int, summary *Summary, progress func(*Summary)) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	writer := rebuild.Writer{Job: job, Workers: workers, Feed: scope.Feed(ctx, stop)}
	writer.OnBatch = func(_ *rebuild.Batch, ended []rebuild.Ending, settling int) {
		for _, ending := range ended {
			summary.add(ending)
		}
		summary.Settling = settling
		progress(summary)
	}
	err := writer.Run(ctx)
	if err == nil || summary.Ended() > summary.Total { // ids may have come or gone since they were counted
		summary.Total = summary.Ended()
	}
	return err
}

// Preview is [Warm] without the writes. With the counts it returns up to
// examples keys, unchanged ones last and fills before them. It calls progress
// with the number of ids done.
func Preview(ctx context.Context, job *rebuild.Job, ids *hotkeys.IDSet, workers, examples int, progress func(done int)) (Summary, []Finding, error) {
	summary, shown := Summary{Total: ids.Len()}, []Finding{}
	err := compareEach(ctx, job, ids.Len(), workers, ids.At, func(rank int, c *Comparison) {
		summary.add(rebuild.Ending{ID: c.ID, Outcome: c.Outcome, Err: c.Err})
		switch c.Outcome {
		case policy.Filled:
			rank += ids.Len()
		case policy.Unchanged:
			rank += 2 * ids.Len()
		}
		shown = keepFirst(shown, examples, rank, func() Finding { return describe(job, c) })
		progress(summary.Ended())
	})
	return summary, shown, err
}
