package postgres

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5/pgconn"
)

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
