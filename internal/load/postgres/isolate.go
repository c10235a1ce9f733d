package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/preheatd/preheatd/internal/pause"
)

// mayBeOneRow reports an error that a single id or row can cause. A function
// can raise any code, so these are the classes that cannot be one row's: the
// connection, the transaction, the SQL itself, and the server's resources.
func mayBeOneRow(err error) bool {
	if _, ofTheSQL := errors.AsType[*InvalidError](err); ofTheSQL || statementCode(err) == "" {
		return false
	}
	// This is how types such as ltree, tsquery and regrole refuse a malformed value.
	return inClass(err, pgerrcode.SyntaxError, pgerrcode.InvalidName, pgerrcode.NameTooLong, pgerrcode.UndefinedObject) ||
		!inClass(err, "08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "55", "57", "58")
}

const (
	// Halving costs two statements an id if all are bad, so a large batch is first tried on a few.
	probedBatch, probes = 64, 16
	// A batch with many bad ids is slowed down after its first statements.
	promptStatements = 64
	statementPause   = 5 * time.Millisecond
)

// isolation finds the ids that made a batch fail.
type isolation struct {
	query      *Query
	buffer     *[]byte
	statements int
}

func (q *Query) isolate(ctx context.Context, ids []string, rows []Row, buffer *[]byte) error {
	search := isolation{query: q, buffer: buffer}
	if err := search.load(ctx, nil, nil); mayBeOneRow(err) {
		return &InvalidError{Cause: err} // it fails with no ids at all
	} else if err != nil {
		return err
	}
	if len(ids) < probedBatch {
		return search.halve(ctx, ids, rows)
	}
	var err error
	for _, i := range rand.Perm(len(ids))[:probes] {
		if err = search.load(ctx, ids[i:i+1], rows[i:i+1]); err == nil {
			return search.halve(ctx, ids, rows)
		} else if !mayBeOneRow(err) {
			return err
		}
	}
	err = fmt.Errorf("query: it fails for each of %d ids tried from this one's batch, as in: %w", probes, err)
	for i := range rows {
		rows[i] = Row{Err: err}
	}
	return nil
}

func (s *isolation) load(ctx context.Context, ids []string, rows []Row) error {
	if s.statements++; s.statements > promptStatements {
		if err := pause.For(ctx, statementPause); err != nil {
			return err
		}
	}
	return s.query.loadOnce(ctx, ids, rows, s.buffer)
}

// halve splits a failed batch until each failure has one id.
func (s *isolation) halve(ctx context.Context, ids []string, rows []Row) error {
	middle := len(ids) / 2
	for _, half := range [][2]int{{0, middle}, {middle, len(ids)}} {
		ids, rows := ids[half[0]:half[1]], rows[half[0]:half[1]]
		if len(ids) == 0 {
			continue
		}
		err := s.load(ctx, ids, rows)
		if mayBeOneRow(err) && len(ids) == 1 {
			rows[0], err = Row{Err: fmt.Errorf("query: %w", err)}, nil
		} else if mayBeOneRow(err) {
			err = s.halve(ctx, ids, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
