package rebuild

import (
	"context"
	"errors"

	"github.com/preheatd/preheatd/hotkeys"
)

// problemsKept bounds the ids that a summary names.
const problemsKept = 100

// Summary is how far a [Job.Warm] or a [Job.Preview] has got.
type Summary struct {
	Total    int
	Counts   Counts
	Settling int      // fills that are still provisional
	Problems []Ending // the first ids that were foreign or failed
}

// Ended is the number of ids that have an outcome.
func (s *Summary) Ended() (ended int) {
	for _, count := range s.Counts {
		ended += count
	}
	return ended
}

// Warm writes every id of the scope, due or not, and returns when its fills have
// settled. It calls progress after each batch. With an error, some ids were not reached.
func (j *Job) Warm(ctx context.Context, scope hotkeys.Scope, workers int, progress func(*Summary)) (summary Summary, err error) {
	summary.Total = scope.Len()
	err = j.WhileUnedited(ctx, func(ctx context.Context) error { return j.warm(ctx, scope, workers, &summary, progress) })
	if errors.Is(err, ErrEdited) {
		// Until it noticed the edit, it may have written over what a daemon had reloaded.
		if list, readErr := j.engine.Registry.List(ctx, j.List.Name); readErr == nil && list.Definition() != j.List.Definition() {
			err = errors.Join(err, j.engine.Coord.RequestReload(ctx, j.List.Name))
		}
	}
	return summary, err
}

func (j *Job) warm(parent context.Context, scope hotkeys.Scope, workers int, summary *Summary, progress func(*Summary)) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	pump := Pump{Job: j, Workers: workers, Feed: scope.Feed(ctx, stop)}
	pump.OnBatch = func(_ *Batch, ended []Ending, settling int) {
		for _, ending := range ended {
			summary.Counts[ending.Outcome]++
			if ending.Replaces != Skipped {
				summary.Counts[ending.Replaces]--
			}
			if ending.Err != nil && len(summary.Problems) < problemsKept {
				summary.Problems = append(summary.Problems, ending)
			}
		}
		summary.Settling = settling
		progress(summary)
	}
	err := pump.Run(ctx)
	if err == nil || summary.Ended() > summary.Total { // ids may have come or gone since they were counted
		summary.Total = summary.Ended()
	}
	return err
}
