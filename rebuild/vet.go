package rebuild

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// VetSample is how many ids [Job.Vet] should be given.
	VetSample = 128
	// A verdict needs this much evidence.
	leastRowless = 100
	leastForeign = 10
)

type vetting struct {
	proven atomic.Bool // the query has returned a row
	mu     sync.Mutex
	sample []string
}

// Vet guards against a new or edited list that would do harm. It fails now if
// the sample's live keys are mostly foreign. And until the query has returned a
// row, refreshes fail if it finds none for the whole sample, rather than record
// that every row is gone. A healthy list pays no extra load for that.
func (j *Job) Vet(ctx context.Context, sample []string) error {
	j.vetting.mu.Lock()
	j.vetting.sample = sample
	j.vetting.mu.Unlock()
	if j.OverwriteForeign || len(sample) < leastForeign {
		return nil
	}

	var live, foreign, unread int
	var example, unreadable error
	for rest := sample; len(rest) > 0; {
		part := rest[:min(len(rest), j.readSize())]
		keys, _ := j.capture(ctx, part[:j.affordable(ctx, part)], nil)
		rest = rest[len(keys):]
		for i := range keys {
			c := &keys[i]
			if c.state.Kind == KindUnknown {
				unread, unreadable = unread+1, c.err
			}
			if c.state.Kind == KindUnknown || c.state.Kind == KindAbsent {
				continue
			}
			if live++; c.err == nil && j.List.ValueColumn == "" {
				c.err = j.clash(c, nil)
			}
			if c.err != nil {
				foreign, example = foreign+1, fmt.Errorf("key %q: %w", c.key, c.err)
			}
		}
	}
	if unread == len(sample) { // with fewer, one cluster node is down, and the others can still tell
		return unreadable
	}
	if foreign >= leastForeign && 2*foreign > live {
		return &BrokenError{Cause: fmt.Errorf("%d of %d sampled live keys are foreign, so the format is probably wrong (%w)", foreign, live, example)}
	}
	return nil
}

// Proven reports whether the query has returned a row.
func (j *Job) Proven() bool { return j.vetting.proven.Load() }

func (j *Job) requireSomeRow(ctx context.Context, batch *Batch) error {
	if j.Proven() {
		return nil
	}
	j.vetting.mu.Lock()
	defer j.vetting.mu.Unlock()
	if len(j.vetting.sample) < leastRowless {
		return nil
	}
	rowless := 0
	for part := range slices.Chunk(j.vetting.sample, j.BatchSize()) {
		if j.Proven() {
			return nil
		}
		rows, err := j.load(ctx, part, new([]byte), batch)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.Err == nil {
				rowless++
			}
		}
	}
	if j.Proven() || rowless < leastRowless {
		return nil
	}
	return &BrokenError{Cause: fmt.Errorf("the query finds no row for any of %d sampled ids, such as %q", rowless, j.vetting.sample[0])}
}
