package ops

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// walk cuts the positions up to total into batches, and works on several at a
// time. It stops at the first error.
func walk(ctx context.Context, keys *rebuild.Keys, total, workers int, work func(ctx context.Context, from, to int) error) error {
	var mu sync.Mutex
	next := 0
	step := func(ctx context.Context) (more bool, err error) {
		mu.Lock()
		from := next
		next = min(total, from+keys.BatchSize())
		to := next
		mu.Unlock()
		if from < to {
			err = work(ctx, from, to)
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return to < total && err == nil, err
	}
	// One batch goes first, to learn the size of the values.
	if more, err := step(ctx); !more {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for range max(1, workers) {
		group.Go(func() error {
			for {
				if more, err := step(ctx); !more {
					return err
				}
			}
		})
	}
	return group.Wait()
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
