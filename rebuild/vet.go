package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
)

const (
	// VetSample is how many ids [Job.Vet] should be given.
	VetSample = 128
	// LeastRowless is how many ids must all lack a row before the query is blamed.
	LeastRowless  = 100
	leastForeign  = 10
	verdictStands = 5 * time.Second
)

type vetting struct {
	proven  atomic.Bool // the query has returned a row
	mu      sync.Mutex
	sample  []string
	verdict atomic.Pointer[verdict]
}

// verdict is a refusal that stands for a while, so that a broken list costs Postgres little.
type verdict struct {
	err   error
	until time.Time
}

// Vet guards against a new or edited list that would do harm. It fails now if
// the sample's live keys are mostly foreign. And until the query has returned a
// row, refreshes fail if it finds none for the whole sample, rather than record
// that every row is gone. A healthy list pays no extra load for that.
func (j *Job) Vet(ctx context.Context, sample []string) error {
	j.vetting.mu.Lock()
	j.vetting.sample = sample
	j.vetting.verdict.Store(nil)
	j.vetting.mu.Unlock()
	if j.OverwriteForeign || len(sample) < leastForeign {
		return nil
	}

	if !j.Format.HasExpiry() {
		_ = j.Source.Check(ctx) // for its shape; the first load reports any error
	}
	var live, foreign, unread int
	var example error
	for rest := sample; len(rest) > 0; {
		part := rest[:min(len(rest), j.readSize())]
		keys, now := j.capture(ctx, part[:j.affordable(ctx, part)], nil)
		rest = rest[len(keys):]
		if err := outage(keys); err != nil {
			unread += len(keys)
			if unread == len(sample) {
				return err
			}
		}
		for i := range keys {
			c := &keys[i]
			if c.state.Kind == KindUnknown || c.state.Kind == KindAbsent {
				continue
			}
			live++
			if c.err == nil && j.Source.Shape().Example != nil {
				c.err = j.clash(c, nil, now)
			}
			if c.err != nil {
				foreign, example = foreign+1, fmt.Errorf("key %q: %w", c.key, c.err)
			}
		}
	}
	if foreign >= leastForeign && 2*foreign > live {
		return &BrokenError{Cause: fmt.Errorf("%d of %d sampled live keys are foreign, so the format is probably wrong (%w)", foreign, live, example)}
	}
	return nil
}

// VetUnlessKnown is [Job.Vet] on a sample of the scope, unless a runner has already accepted the list as it is now.
func (j *Job) VetUnlessKnown(ctx context.Context, scope hotkeys.Scope) error {
	progress, _, err := j.engine.Coord.Progress(ctx, coord.Shard{List: j.List.Name})
	if err != nil || progress.Vetted == j.List.Definition() {
		return err
	}
	sample, err := scope.Sample(ctx, VetSample)
	if err != nil {
		return err
	}
	return j.Vet(ctx, sample)
}

// Proven reports whether the query has returned a row.
func (j *Job) Proven() bool { return j.vetting.proven.Load() }

// refusal returns the verdict of requireSomeRow, while it stands.
func (j *Job) refusal() error {
	if v := j.vetting.verdict.Load(); v != nil && time.Now().Before(v.until) {
		return v.err
	}
	return nil
}

func (j *Job) requireSomeRow(ctx context.Context, batch *Batch) error {
	if j.Proven() {
		return nil
	}
	j.vetting.mu.Lock()
	defer j.vetting.mu.Unlock()
	sample := j.vetting.sample
	if len(sample) < LeastRowless {
		return nil
	}
	var failure error
	for part := range slices.Chunk(sample, j.BatchSize()) {
		if j.Proven() {
			return nil
		}
		rows, err := j.load(ctx, part, new([]byte), batch)
		if err != nil {
			return err
		}
		for _, row := range rows {
			failure = cmp.Or(failure, row.Err)
		}
	}
	if j.Proven() {
		return nil
	}
	cause := fmt.Errorf("the query finds no row for any of %d sampled ids, such as %q", len(sample), sample[0])
	if failure != nil {
		cause = fmt.Errorf("%w: %w", cause, failure)
	}
	err := &BrokenError{Cause: cause}
	j.vetting.verdict.Store(&verdict{err: err, until: time.Now().Add(verdictStands)})
	return err
}
