package rebuild

import (
	"context"
	"fmt"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
)

const (
	// SampleSize is how many ids [Job.Validate] should be given.
	SampleSize   = 128
	leastForeign = 10
)

// Validate guards against a new or edited list that would do harm. It fails now if the
// sample's live keys are mostly foreign, and [Rows.Load] fails later if none of its ids has a row.
func (j *Job) Validate(ctx context.Context, sample []string) error {
	j.Rows.setSample(sample)
	if j.Rules.Overwrite || len(sample) < leastForeign {
		return nil
	}
	_ = j.Rows.Source.Check(ctx) // for its shape; the first load reports any error
	var live, foreign, unread int
	var example, failure error
	shape := j.Rows.Source.Shape()
	j.eachKey(ctx, sample, func(_ int, k *policy.Key, _ int64) {
		err := k.Err
		switch {
		case k.Kind == policy.KindUnknown:
			unread, failure = unread+1, err
			return
		case k.Kind == policy.KindAbsent:
			return
		case err == nil && shape.Example != nil && k.Value.Writer != format.Preheatd:
			err = j.Rules.Format().Incompatible(k.Stored.Value, nil, shape)
		}
		if live++; err != nil {
			foreign, example = foreign+1, fmt.Errorf("key %q: %w", k.Name, err)
		}
	})
	switch {
	case unread == len(sample):
		return failure
	case foreign >= leastForeign && 2*foreign > live:
		return broken(fmt.Errorf("%d of %d sampled live keys are foreign, so the format is probably wrong (%w)", foreign, live, example))
	}
	return nil
}

// ValidateUnlessKnown is [Job.Validate], unless a runner has already accepted the list as it is now.
func (j *Job) ValidateUnlessKnown(ctx context.Context, scope hotkeys.Scope) error {
	progress, _, err := j.Keys.coord.Progress(ctx, coord.Shard{List: j.List.Name})
	if err != nil || progress.Validated == j.List.Definition() {
		return err
	}
	ids, err := scope.Sample(ctx, SampleSize)
	if err != nil {
		return err
	}
	return j.Validate(ctx, ids)
}
