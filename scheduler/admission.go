package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// How much work a replica has under way, counted in full batches and slices. Smaller ones count for less.
const (
	batchesPerConnection = 8
	slicesAtOnce         = 4
)

// admissionPatience is how long all admitted work may stand still before it stops counting.
const admissionPatience = time.Second

// admission bounds the work that all runners have under way together. A thousand
// lists would otherwise each hold their values in memory while they wait for a connection.
type admission struct {
	keys     *semaphore.Weighted
	finished atomic.Int64
}

func newAdmission(keys int) *admission { return &admission{keys: semaphore.NewWeighted(int64(keys))} }

// enter waits for its turn, or for ctx to end, which the work will then find out.
// Work that is stuck gives up its place, so that other lists can go on.
func (a *admission) enter(ctx context.Context, keys int) (leave func()) {
	if a.keys.Acquire(ctx, int64(keys)) != nil {
		return func() {}
	}
	left := make(chan struct{})
	go func() {
		defer a.keys.Release(int64(keys))
		for before := int64(-1); a.finished.Load() != before; {
			before = a.finished.Load()
			select {
			case <-left:
				return
			case <-time.After(admissionPatience):
			}
		}
	}()
	return func() {
		a.finished.Add(1)
		close(left)
	}
}
