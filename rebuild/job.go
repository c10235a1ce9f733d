package rebuild

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
)

// Engine is the servers that a refresh works with.
type Engine struct {
	Registry *hotkeys.Registry
	IDs      *hotkeys.IDSources
	Source   *postgres.DB
	Store    *casscript.Store
	Coord    *coord.Coord
}

// Job is the work on one list, as that list is now defined. It is safe for concurrent use.
type Job struct {
	List   hotkeys.List
	Format *format.Format
	Query  *postgres.Query
	Source *load.Source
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
	_, invalid := errors.AsType[*load.InvalidError](err)
	return broken || invalid
}

// Query returns a list's loader. It needs no Redis.
func (e *Engine) Query(list hotkeys.List) *postgres.Query {
	return e.Source.Query(list.Query, list.KeyPattern.Single())
}

// Job checks what it can of a list without asking a server.
func (e *Engine) Job(list hotkeys.List) (*Job, error) {
	format, err := format.Parse(list.Format, list.TimeZone)
	if err != nil {
		return nil, &BrokenError{Cause: fmt.Errorf("format: %w", err)}
	}
	if !format.HasExpiry() && list.HardTTL != 0 {
		return nil, &BrokenError{Cause: errors.New("the format holds no expiry, so the Redis TTL is ttl: leave hard_ttl unset")}
	}
	head, _, _ := strings.Cut(string(list.KeyPattern), "*")
	if strings.HasPrefix(head, e.Coord.Prefix()) {
		return nil, &BrokenError{Cause: fmt.Errorf("key_pattern begins with %q, which is kept for preheatd's own keys", e.Coord.Prefix())}
	}
	query := e.Query(list)
	return &Job{
		List: list, Format: format, Query: query, Source: load.NewSource(query, format, list.ValueColumn),
		engine: e, timing: newTiming(list, format),
		mayHitOwn: strings.HasPrefix(e.Coord.Prefix(), head),
	}, nil
}

// load reads rows within the list's cap.
func (j *Job) load(ctx context.Context, ids []string, buffer *[]byte, batch *Batch) (rows []load.Row, err error) {
	if err := j.refusal(); err != nil {
		return nil, err
	}
	if limit := j.List.MaxKeysPerSecond; limit > 0 {
		waited, err := j.engine.Coord.AwaitCap(ctx, j.List.Name, len(ids), limit)
		if batch.Throttled += waited; err != nil {
			return nil, err
		}
	}
	began, before := time.Now(), len(*buffer)
	rows, err = j.Source.Load(ctx, ids, buffer)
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
