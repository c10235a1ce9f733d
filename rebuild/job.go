package rebuild

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/envelope"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/board"
	"github.com/preheatd/preheatd/internal/source"
)

// Engine is the servers that a refresh works with.
type Engine struct {
	Registry *hotkeys.Registry
	Source   *source.Source
	Store    *casscript.Store
	Board    *board.Board

	largeRead sync.Mutex
}

// Job is the work on one list, as that list is now defined. It is safe for concurrent use.
type Job struct {
	List   hotkeys.List
	Format *envelope.Format
	Query  *source.Query
	// OverwriteForeign lets refreshes replace strings that the format does not
	// recognise. Set it before the first use.
	OverwriteForeign bool

	engine     *Engine
	timing     timing
	mayHitOwn  bool // some id would give one of preheatd's own keys
	valueBytes atomic.Int64
	vetting    vetting
}

// BrokenError says that a list cannot work until someone changes something.
type BrokenError struct{ Cause error }

func (e *BrokenError) Error() string { return e.Cause.Error() }
func (e *BrokenError) Unwrap() error { return e.Cause }

// IsBroken reports whether err is the list's own fault, so that retrying will not help.
func IsBroken(err error) bool {
	_, broken := errors.AsType[*BrokenError](err)
	_, invalid := errors.AsType[*source.InvalidError](err)
	return broken || invalid
}

// Job checks what it can of a list without asking a server.
func (e *Engine) Job(list hotkeys.List) (*Job, error) {
	format, err := envelope.Parse(list.Format, list.TimeZone)
	if err != nil {
		return nil, &BrokenError{Cause: fmt.Errorf("format: %w", err)}
	}
	if !format.HasExpiry() && list.HardTTL != 0 {
		return nil, &BrokenError{Cause: errors.New("the format holds no expiry, so the Redis TTL is ttl: leave hard_ttl unset")}
	}
	head, _, _ := strings.Cut(string(list.KeyPattern), "*")
	if strings.HasPrefix(head, e.Board.Prefix()) {
		return nil, &BrokenError{Cause: fmt.Errorf("key_pattern begins with %q, which is kept for preheatd's own keys", e.Board.Prefix())}
	}
	return &Job{
		List: list, Format: format, engine: e, timing: newTiming(list, format),
		mayHitOwn: strings.HasPrefix(e.Board.Prefix(), head),
		Query: e.Source.Query(source.Spec{
			SQL: list.Query, Single: list.KeyPattern.Single(), ValueColumn: list.ValueColumn, Format: format,
		}),
	}, nil
}

// MaxBatchKeys is the size of a batch of small values.
const MaxBatchKeys = 1000

const (
	firstBatchKeys = 32        // until the size of the values is known
	leastBatchKeys = 4         // up to four times batchBytes, since a statement has its own cost
	batchBytes     = 512 << 10 // what the workers hold then stays in the CPU's cache
	// cappedBatches is how many batches a second of the cap is cut into.
	cappedBatches = 10
)

// BatchSize is how many ids to pass to one call, given the values seen so far and the cap.
func (j *Job) BatchSize() int {
	if limit := j.List.MaxKeysPerSecond; limit > 0 {
		return min(j.readSize(), max(1, limit/cappedBatches))
	}
	return j.readSize()
}

// Weight is how many small values take as much memory as that many of the list's, up to a full batch.
func (j *Job) Weight(ids int) int { return min(MaxBatchKeys, ids*MaxBatchKeys/j.readSize()) }

func (j *Job) readSize() int {
	if size := j.valueBytes.Load(); size > 0 {
		return int(min(MaxBatchKeys, max(1, batchBytes/size, min(leastBatchKeys, 4*batchBytes/size))))
	}
	return firstBatchKeys
}

// noteSize follows growing values at once, and shrinking ones gradually.
func (j *Job) noteSize(bytes, values int) {
	if values > 0 {
		j.valueBytes.Store(max(1, int64(bytes/values), j.valueBytes.Load()/2))
	}
}

// load reads rows within the list's cap.
func (j *Job) load(ctx context.Context, ids []string, buffer *[]byte, batch *Batch) (rows []source.Row, err error) {
	if err := j.refusal(); err != nil {
		return nil, err
	}
	if limit := j.List.MaxKeysPerSecond; limit > 0 {
		waited, err := j.engine.Board.AwaitCap(ctx, j.List.Name, len(ids), limit)
		if batch.Throttled += waited; err != nil {
			return nil, err
		}
	}
	began, before := time.Now(), len(*buffer)
	rows, err = j.Query.Load(ctx, ids, buffer)
	batch.LoadTime += time.Since(began)
	if err != nil {
		return nil, err
	}
	batch.Loaded += len(ids)
	found := 0
	for i := range rows {
		if rows[i].Data != nil {
			found++
		}
	}
	j.noteSize(len(*buffer)-before, max(1, found))
	if found > 0 {
		j.vetting.proven.Store(true)
	}
	return rows, nil
}
