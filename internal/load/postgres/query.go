package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/load"
)

var (
	// ErrStrayRow is the error of the ids that have no row, if some row has no id.
	ErrStrayRow      = errors.New("the query returned a row for an id that was not asked for; its first column must be the id")
	errTwoRows       = errors.New("the query returned more than one row for it; aggregate them, as with json_agg")
	errColumnsDiffer = errors.New("the query's columns changed while it ran")
)

// Query is the [load.Loader] of a list's SQL.
type Query struct {
	db     *DB
	sql    string
	single bool
	plan   atomic.Pointer[plan]
	speed  speed
}

// Query returns a query that is checked on first use. A single query has one key, and so no ids and no $1.
func (db *DB) Query(sql string, single bool) *Query { return &Query{db: db, sql: sql, single: single} }

// Columns has Postgres look at the query without running it.
func (q *Query) Columns(ctx context.Context) ([]format.Column, error) {
	p, err := q.replan(ctx)
	if err != nil {
		return nil, queryError(err)
	}
	return p.columns, nil
}

func (q *Query) currentPlan(ctx context.Context) (*plan, error) {
	if p := q.plan.Load(); p != nil {
		return p, nil
	}
	return q.replan(ctx)
}

// Load runs one statement, and a second with a new plan if a table has changed under the first.
func (q *Query) Load(ctx context.Context, ids []string, sink load.Sink) error {
	p, err := q.currentPlan(ctx)
	if err != nil {
		return queryError(err)
	}
	err = q.run(ctx, p, ids, sink)
	// Postgres calls a wrong number of result formats a protocol violation.
	if errors.Is(err, errColumnsDiffer) || inClass(err, pgerrcode.ProtocolViolation, "42") {
		if p, err = q.replan(ctx); err == nil {
			err = q.run(ctx, p, ids, sink)
		}
	}
	switch {
	case q.single || !mayBeOneRow(err):
		return queryError(err)
	case len(ids) == 0:
		return fmt.Errorf("query: %w", &load.InvalidError{Cause: err})
	default:
		return fmt.Errorf("query: %w", &load.IDError{Cause: err})
	}
}

func (q *Query) run(ctx context.Context, p *plan, ids []string, sink load.Sink) error {
	b := p.newBatch(ids)
	return q.db.run(ctx, p.statement(b), func(result *pgconn.ResultReader) error {
		return p.read(result, b, sink)
	})
}

func (p *plan) read(result *pgconn.ResultReader, b *batch, sink load.Sink) error {
	if !p.fits(result.FieldDescriptions()) {
		return errColumnsDiffer
	}
	if err := sink.Begin(p.columns); err != nil {
		return err
	}
	hasRow, cells, stray := make([]bool, len(b.ids)), make([]format.Cell, len(p.columns)), false
	for result.NextRow() {
		i, found := p.lastIDOf(b, result.Values())
		stray = stray || !found
		p.decode(result.Values(), cells)
		for ; found && i != noID; i = b.previous[i] {
			if hasRow[i] {
				sink.Fail(i, errTwoRows)
			} else {
				sink.Record(i, cells)
			}
			hasRow[i] = true
		}
	}
	for i, id := range b.ids {
		if hasRow[i] {
			continue
		}
		if _, _, err := p.canonical(id); err != nil {
			sink.Fail(i, err)
		} else if stray {
			sink.Fail(i, ErrStrayRow) // it may be this id's row, so the id is not known to be gone
		}
	}
	return nil
}

// Explain returns Postgres's plan for loading the ids, as EXPLAIN's JSON. The query is not run.
func (q *Query) Explain(ctx context.Context, ids []string) (explained []byte, err error) {
	p, err := q.currentPlan(ctx)
	if err != nil {
		return nil, queryError(err)
	}
	stmt := p.statement(p.newBatch(ids))
	stmt.sql, stmt.resultFormats = "EXPLAIN (FORMAT JSON) "+stmt.sql, nil
	err = q.db.run(ctx, stmt, func(result *pgconn.ResultReader) error {
		if result.NextRow() {
			explained = bytes.Clone(result.Values()[0])
		}
		return nil
	})
	return explained, queryError(err)
}

// Malformed returns how many of the ids the query cannot take, and why for the first.
// It is not run, and finds none if it cannot be checked.
func (q *Query) Malformed(ctx context.Context, ids iter.Seq[string]) (count int, example error) {
	p, err := q.currentPlan(ctx)
	if err != nil {
		return 0, nil
	}
	for id := range ids {
		if _, _, cause := p.canonical(id); cause != nil {
			count++
			if count == 1 {
				example = fmt.Errorf("%q: %w", id, cause)
			}
		}
	}
	return count, example
}
