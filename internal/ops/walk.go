package ops

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// walk cuts the positions up to total into batches, and works on several at a
// time. It stops at the first error.
func walk(parent context.Context, keys *rebuild.Keys, total, workers int, work func(ctx context.Context, from, to int) error) error {
	if total == 0 {
		return nil
	}
	// One batch goes first, to learn the size of the values.
	next := min(total, keys.BatchSize())
	if err := work(parent, 0, next); err != nil {
		return cmp.Or(context.Cause(parent), err)
	}
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(max(1, workers))
	for next < total && ctx.Err() == nil {
		from, to := next, min(total, next+keys.BatchSize())
		group.Go(func() error { return work(ctx, from, to) })
		next = to
	}
	err := group.Wait()
	return cmp.Or(context.Cause(parent), err)
}

// compareEach passes each id's comparison and position to visit, one call at a
// time. A comparison is valid only during the call.
func compareEach(ctx context.Context, job *rebuild.Job, total, workers int, idAt func(int) string, visit func(int, *Comparison)) error {
	var mu sync.Mutex
	return walk(ctx, job.Keys, total, workers, func(ctx context.Context, from, to int) error {
		positions := make([]int, to-from)
		for n := range positions {
			positions[n] = from + n
		}
		for len(positions) > 0 {
			ids := make([]string, len(positions))
			for n, position := range positions {
				ids[n] = idAt(position)
			}
			comparisons, err := Compare(ctx, job, ids)
			if err != nil {
				return err
			}
			var postponed []int
			mu.Lock()
			for n, position := range positions {
				if n >= len(comparisons) || comparisons[n].Outcome == policy.Retry {
					postponed = append(postponed, position)
				} else {
					visit(position, &comparisons[n])
				}
			}
			mu.Unlock()
			positions = postponed
		}
		return nil
	})
}
