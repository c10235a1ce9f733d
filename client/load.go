package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/preheatd/preheatd/internal/policy"
)

// Loader reads rows from the source of truth, not from a replica that lags. An
// id that it leaves out, or maps to a nil pointer, has no row.
//
// One call may serve many callers, so ctx is none of theirs: it carries none of
// their values, and ends with [Config.LoadTimeout] or [Cache.Close]. A loader
// may read this cache or another; it should pass ctx on when it does.
type Loader[K ID, V any] func(ctx context.Context, ids []K) (map[K]V, error)

var errTimeout = fmt.Errorf("%w (LoadTimeout; a loader that reads a cache should use GetMany, and pass on its context)", context.DeadlineExceeded)

// newProbeLimit allows for the probes that fail while no loader call works.
func newProbeLimit() *rate.Limiter { return rate.NewLimiter(rate.Every(time.Second), 3) }

func (c *Cache[K, V]) sourceDown() bool { return c.probeLimit.Load().Tokens() < 1 }

// loadJobs sets data or loadErr in each job that is to be loaded.
func (r *round[K, V]) loadJobs(slots chan struct{}) {
	jobs, _ := r.pick(func(j *job[K]) bool { return j.load })
	if len(jobs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeoutCause(r.ctx, r.config.LoadTimeout, errTimeout)
	defer cancel()
	if r.nested != nil {
		defer context.AfterFunc(r.nested.ctx, cancel)()
	}
	if err := r.loadTogether(ctx, jobs, slots); err != nil {
		for j, err := range r.isolate(ctx, jobs, err, slots) {
			j.loadErr = fmt.Errorf("load: %w", err)
		}
	}
	// Keys that failed together keep one pause, so that they are tried again in one batch.
	until := map[int]time.Time{}
	for _, j := range jobs {
		switch {
		case j.loadErr == nil:
			r.pauses.clear(j.key)
		case r.ctx.Err() != nil:
			j.loadErr = ErrClosed
		case r.nested == nil: // a nested failure may be its caller's doing, and is that one's to report
			if len(until) == 0 {
				r.report(fmt.Errorf("key %q: %w", j.key, j.loadErr))
			}
			failures := r.pauses.last(j.key).failures + 1
			if until[failures].IsZero() {
				until[failures] = time.Now().Add(backoff.After(failures))
			}
			r.pauses.set(j.key, pause{until: until[failures], err: j.loadErr, failures: failures})
		}
	}
}

// isolate loads what it can of a batch that has failed, and returns the errors of the rest.
// Batches take turns to probe, so that a few failures tell them all that the source is down.
func (r *round[K, V]) isolate(ctx context.Context, jobs []*job[K], cause error, slots chan struct{}) map[*job[K]]error {
	probing := len(jobs) > 1 && r.nested == nil && r.probeTurn.Acquire(ctx, 1) == nil
	endTurn := func() {
		if probing {
			probing = false
			r.probeTurn.Release(1)
		}
	}
	defer endTurn()
	shared := slices.ContainsFunc(jobs, func(j *job[K]) bool { return j.caller != jobs[0].caller })
	failed, _ := policy.Isolate(jobs, cause, policy.Isolation[*job[K]]{
		Try: func(part []*job[K]) error {
			err := r.loadTogether(ctx, part, slots)
			if err == nil {
				endTurn()
			} else if probing {
				r.probeLimit.Load().Allow()
			}
			return err
		},
		// The outermost round searches. If each nested one did, the calls would multiply.
		MayBeOneItem: func(error) bool { return ctx.Err() == nil && r.nested == nil },
		MayProbe:     func(failed int) bool { return (shared || failed < 2) && !r.sourceDown() },
		Perm:         rand.Perm,
	})
	return failed
}

// loadTogether runs the application's code on a goroutine of its own, so that the
// round goes on whether that returns, hangs or panics. A nested round has no slots.
func (r *round[K, V]) loadTogether(ctx context.Context, jobs []*job[K], slots chan struct{}) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	call, ids := &loaderCall{cache: r.dependencies, loaded: new(sync.Map)}, make([]K, len(jobs))
	for i, j := range jobs {
		ids[i], call.keys = j.id, append(call.keys, j.key)
	}
	if r.nested != nil {
		call.parent, call.loaded, slots = r.nested.caller, r.nested.caller.loaded, make(chan struct{}, 1)
	}
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		r.counters.loadErrors.Add(1)
		return fmt.Errorf("earlier loader calls have not returned: %w", context.Cause(ctx))
	}
	r.counters.loads.Add(1)
	rows, returned := make([]encodedRow, len(ids)), make(chan error, 1)
	r.loaders.Go(func() {
		goroutine, err := goroutineID(), errors.New("the loader ended its goroutine")
		loaderGoroutines.Store(goroutine, call)
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the loader panicked: %v\n%s", cause, debug.Stack())
			}
			loaderGoroutines.Delete(goroutine)
			<-slots
			returned <- err
		}()
		err = r.loadAndEncode(context.WithValue(ctx, loaderCallKey{}, call), ids, rows)
	})
	var err error
	select {
	case err = <-returned:
	case <-ctx.Done():
	}
	// A loader that was cut short may have left out rows that exist.
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		r.counters.loadErrors.Add(1)
		return err
	}
	if r.nested == nil { // a parent's row is no sign that the rest of a load works
		r.probeLimit.Store(newProbeLimit())
	}
	for i, j := range jobs {
		j.data, j.loadErr = rows[i].data, rows[i].err
	}
	return nil
}

type encodedRow struct {
	data []byte
	err  error
}

func (c *Cache[K, V]) loadAndEncode(ctx context.Context, ids []K, rows []encodedRow) error {
	values, err := c.load(ctx, slices.Clone(ids)) // the loader may sort them
	for i, id := range ids {
		if value, found := values[id]; found && err == nil {
			rows[i].data, rows[i].err = c.codec.encode(value)
		}
	}
	return err
}
