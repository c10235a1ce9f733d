package scheduler

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// admittedBatches, for each connection, and admittedSlices are of full size. Smaller ones count for less.
	admittedBatches, admittedSlices = 8, 4
	// admissionPatience is how long work counts. What takes longer is stuck, and must not hold up other lists.
	admissionPatience = time.Second
)

// admission bounds the work that all runners have under way together. A thousand
// lists would otherwise each hold their values in memory while they wait for a connection.
type admission struct{ keys *semaphore.Weighted }

func newAdmission(keys int) admission { return admission{semaphore.NewWeighted(int64(keys))} }

// enter waits for its turn, or for ctx to end, which the work will then find out.
func (a admission) enter(ctx context.Context, keys int) (leave func()) {
	if a.keys.Acquire(ctx, int64(keys)) != nil {
		return func() {}
	}
	release := sync.OnceFunc(func() { a.keys.Release(int64(keys)) })
	overdue := time.AfterFunc(admissionPatience, release)
	return func() {
		overdue.Stop()
		release()
	}
}
