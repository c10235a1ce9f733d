package rebuild

import (
	"context"
	"slices"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/board"
)

// problemsKept bounds the ids that a summary names.
const problemsKept = 100

// Summary is how far a [Job.Warm] has got.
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

// Warm writes every id, due or not, and returns when its fills have settled.
// It calls progress after each batch. With an error, some ids were not reached.
//
// If [Job.Streams], ids may be nil for all of the list's.
func (j *Job) Warm(parent context.Context, ids *hotkeys.IDSet, workers int, progress func(*Summary)) (Summary, error) {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	summary := Summary{Total: j.List.IDCount}
	pump := Pump{Job: j, Workers: workers}
	if ids != nil {
		summary.Total, pump.Feed = ids.Len(), &setFeed{ids: ids}
	} else {
		pump.Feed = j.streamRegistered(ctx, stop)
	}
	pump.OnBatch = func(_ *Batch, ended []Ending, settling int) {
		for _, ending := range ended {
			if summary.Counts[ending.Outcome]++; ending.Replaces != Skipped {
				summary.Counts[ending.Replaces]--
			}
			if ending.Err != nil && len(summary.Problems) < problemsKept {
				summary.Problems = append(summary.Problems, ending)
			}
		}
		summary.Settling = settling
		progress(&summary)
	}
	err := pump.Run(ctx)
	if err == nil || summary.Ended() > summary.Total { // ids may have come or gone since they were counted
		summary.Total = summary.Ended()
	}
	return summary, err
}

// VetUnlessKnown is [Job.Vet] on ids, which are as for
// [Job.Warm], unless a runner has already accepted the list as it is now.
func (j *Job) VetUnlessKnown(ctx context.Context, ids *hotkeys.IDSet, chosenByHand bool) error {
	progress, _, err := j.engine.Board.Progress(ctx, board.Shard{List: j.List.Name})
	if err != nil || progress.Vetted == j.List.Definition() {
		return err
	}
	var sample []string
	if ids != nil {
		sample = ids.Sample(VetSample)
	}
	if ids == nil || chosenByHand {
		// Chosen ids may all be of deleted rows. The registered ones speak for the list.
		registered, err := j.engine.Registry.SomeIDs(ctx, j.List.Name, VetSample)
		if err != nil {
			return err
		}
		for _, id := range registered {
			if !slices.Contains(sample, id) {
				sample = append(sample, id)
			}
		}
	}
	return j.Vet(ctx, sample)
}
