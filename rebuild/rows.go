package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/preheatd/preheatd/internal/load"
)

const (
	// LeastRowless is how many ids must all lack a row before the query is blamed.
	LeastRowless = 100
	// refusalStands is how long that verdict is kept, so that a broken list costs Postgres little.
	refusalStands = 5 * time.Second
)

// Rows loads a list's rows within its cap.
type Rows struct {
	Source *load.Source
	keys   *Keys

	proven    atomic.Bool
	mu        sync.Mutex // guards the rest
	sample    []string
	refusal   error
	refusedAt time.Time
}

// Cost is what loads have taken.
type Cost struct {
	Loaded    int // ids asked of Postgres
	LoadTime  time.Duration
	Throttled time.Duration // spent waiting for the cap
}

// Proven reports whether the query has returned a row.
func (r *Rows) Proven() bool { return r.proven.Load() }

// Load returns each id's row, whose data it appends to *buffer. Until the query has returned a row, it
// fails if there is none for the sample of [Job.Validate] either, rather than say that every row is gone.
func (r *Rows) Load(ctx context.Context, ids []string, buffer *[]byte, cost *Cost) ([]load.Row, error) {
	if err := r.standingRefusal(); err != nil {
		return nil, err
	}
	rows, err := r.load(ctx, ids, buffer, cost)
	if err == nil && !r.Proven() {
		err = r.requireSomeRow(ctx, cost)
	}
	return rows, err
}

func (r *Rows) load(ctx context.Context, ids []string, buffer *[]byte, cost *Cost) ([]load.Row, error) {
	waited, err := r.keys.AwaitCap(ctx, len(ids))
	if cost.Throttled += waited; err != nil {
		return nil, err
	}
	began, before := time.Now(), len(*buffer)
	rows, err := r.Source.Load(ctx, ids, buffer)
	if cost.LoadTime += time.Since(began); err != nil {
		return nil, err
	}
	cost.Loaded += len(ids)
	found := 0
	for i := range rows {
		if rows[i].Data != nil {
			found++
		}
	}
	r.keys.noteSize(len(*buffer)-before, max(1, found))
	if found > 0 {
		r.proven.Store(true)
	}
	return rows, nil
}

func (r *Rows) setSample(ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sample, r.refusal = ids, nil
}

func (r *Rows) standingRefusal() error {
	if r.Proven() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.refusedAt) > refusalStands {
		return nil
	}
	return r.refusal
}

func (r *Rows) requireSomeRow(ctx context.Context, cost *Cost) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sample) < LeastRowless || r.Proven() {
		return nil
	}
	var failure error
	for part := range slices.Chunk(r.sample, r.keys.BatchSize()) {
		rows, err := r.load(ctx, part, new([]byte), cost)
		if err != nil || r.Proven() {
			return err
		}
		for _, row := range rows {
			failure = cmp.Or(failure, row.Err)
		}
	}
	cause := fmt.Errorf("the query finds no row for any of %d sampled ids, such as %q", len(r.sample), r.sample[0])
	if failure != nil {
		cause = fmt.Errorf("%w: %w", cause, failure)
	}
	r.refusal, r.refusedAt = broken(cause), time.Now()
	return r.refusal
}
