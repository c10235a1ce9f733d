package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
)

// Loader reads rows from the source of truth, not from a replica that lags. An
// id that it leaves out, or maps to a nil pointer, has no row.
//
// One call may serve many callers, so ctx is none of theirs: it carries no
// values, and ends with [Config.LoadTimeout] or [Cache.Close].
type Loader[K ID, V any] func(ctx context.Context, ids []K) (map[K]V, error)

// loadJobs sets each job's data or loadErr.
func (c *Cache[K, V]) loadJobs(jobs []*job[K], slots chan struct{}) {
	if len(jobs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.config.LoadTimeout)
	defer cancel()
	if !c.loadTogether(ctx, jobs, slots) {
		c.isolate(ctx, jobs, slots)
	}
	reported := false
	for _, j := range jobs {
		switch {
		case j.loadErr == nil:
			c.backoff.clear(j.key)
			continue
		case c.ctx.Err() != nil:
			j.loadErr = ErrClosed
			continue
		case !reported:
			reported = true
			c.report(fmt.Errorf("key %q: %w", j.key, j.loadErr))
		}
		c.backoff.fail(j.key, j.loadErr)
	}
}

// isolate halves a failed batch, so that one bad id harms no other. If both
// halves fail, the source is more likely down; then it goes on only as far as
// it takes to keep one caller's ids from failing another's.
func (c *Cache[K, V]) isolate(ctx context.Context, failed []*job[K], slots chan struct{}) {
	if len(failed) == 1 || ctx.Err() != nil {
		return
	}
	halves := [2][]*job[K]{failed[:len(failed)/2], failed[len(failed)/2:]}
	loaded := [2]bool{c.loadTogether(ctx, halves[0], slots), c.loadTogether(ctx, halves[1], slots)}
	for i, half := range halves {
		mixed := slices.ContainsFunc(half, func(j *job[K]) bool { return j.caller != half[0].caller })
		if !loaded[i] && (loaded[1-i] || mixed) {
			c.isolate(ctx, half, slots)
		}
	}
}

func (c *Cache[K, V]) loadTogether(ctx context.Context, jobs []*job[K], slots chan struct{}) (ok bool) {
	ids := make([]K, len(jobs))
	for i, j := range jobs {
		ids[i] = j.id
	}
	rows, err := c.callLoader(ctx, ids, slots)
	if err != nil {
		c.counters.loadErrors.Add(1)
		err = fmt.Errorf("load: %w", err)
		for _, j := range jobs {
			j.loadErr = err
		}
		return false
	}
	for i, j := range jobs {
		j.data, j.loadErr = rows[i].data, rows[i].err
	}
	return true
}

type encodedRow struct {
	data []byte
	err  error
}

// callLoader runs the application's code on a goroutine of its own, so that the
// round goes on whether that returns, hangs or panics.
func (c *Cache[K, V]) callLoader(ctx context.Context, ids []K, slots chan struct{}) ([]encodedRow, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("earlier loader calls have not returned: %w", ctx.Err())
	}
	c.counters.loads.Add(1)
	rows, failure := make([]encodedRow, len(ids)), make(chan error, 1)
	c.loaders.Go(func() {
		err := errors.New("the loader ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the loader panicked: %v\n%s", cause, debug.Stack())
			}
			<-slots
			failure <- err
		}()
		err = c.loadAndEncode(ctx, ids, rows)
	})
	select {
	case err := <-failure:
		return rows, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Cache[K, V]) loadAndEncode(ctx context.Context, ids []K, rows []encodedRow) error {
	values, err := c.load(ctx, slices.Clone(ids)) // the loader may sort them
	if err != nil {
		return err
	}
	for i, id := range ids {
		if value, found := values[id]; found {
			rows[i].data, rows[i].err = c.codec.encode(value)
		}
	}
	// A loader that was cut short may have left out rows that exist.
	return ctx.Err()
}
