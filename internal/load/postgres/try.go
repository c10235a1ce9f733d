package postgres

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preheatd/preheatd/internal/format"
)

// Cells returns the query's columns, and the cells of one id's row before they
// are encoded. There are none if the id has no row.
func (q *Query) Cells(ctx context.Context, id string) (columns []format.Column, cells []format.Cell, err error) {
	p, a, err := q.askFor(ctx, []string{id})
	if err != nil {
		return nil, nil, err
	}
	err = q.source.run(ctx, p.statement(a), func(result *pgconn.ResultReader) error {
		if !p.fits(result.FieldDescriptions()) {
			return errColumnsDiffer
		}
		if result.NextRow() {
			wire := slices.Clone(result.Values())
			for i := range wire {
				wire[i] = bytes.Clone(wire[i])
			}
			cells = make([]format.Cell, len(p.columns))
			p.decode(wire, cells)
		}
		return nil
	})
	return p.columns, cells, queryError(err)
}

// Explain returns Postgres's plan for loading the ids, as EXPLAIN's JSON. The query is not run.
func (q *Query) Explain(ctx context.Context, ids []string) (explained []byte, err error) {
	p, a, err := q.askFor(ctx, ids)
	if err != nil {
		return nil, err
	}
	stmt := p.statement(a)
	stmt.sql, stmt.resultFormats = "EXPLAIN (FORMAT JSON) "+stmt.sql, nil
	err = q.source.run(ctx, stmt, func(result *pgconn.ResultReader) error {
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

// askFor parses ids for the current plan, and leaves out those that are malformed.
func (q *Query) askFor(ctx context.Context, ids []string) (*plan, *asked, error) {
	p, err := q.currentPlan(ctx)
	if err != nil {
		return nil, nil, queryError(err)
	}
	return p, p.ask(ids, make([]Row, len(ids))), nil
}
