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
func (j *Job) Warm(ctx context.Context, ids *hotkeys.IDSet, workers int, progress func(*Summary)) (Summary, error) {
	summary := Summary{Total: ids.Len()}
	pump := Pump{Job: j, Feed: &setFeed{ids: ids}, Workers: workers}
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
	return summary, err
}

// VetUnlessKnown is [Job.Vet] for a run by hand on ids, unless a daemon has
// already accepted the list as it is now.
func (j *Job) VetUnlessKnown(ctx context.Context, ids *hotkeys.IDSet, chosenByHand bool) error {
	progress, _, err := j.engine.Board.Progress(ctx, board.Shard{List: j.List.Name})
	if err != nil || progress.Vetted == j.List.Definition() {
		return err
	}
	sample := ids.Sample(VetSample)
	if chosenByHand {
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

type setFeed struct {
	ids  *hotkeys.IDSet
	next int
}

func (f *setFeed) Take(limit int) (ids []string, open bool) {
	from := f.next
	f.next = min(from+limit, f.ids.Len())
	return f.ids.Range(from, f.next), f.next < f.ids.Len()
}

func (f *setFeed) Ready() <-chan struct{} { return nil }
