package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/internal/policy"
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
	// A large batch is given up when this many of its ids have failed, and none has worked.
	probedBatch, probes = 64, 16
	// A batch with many bad ids is slowed down after its first statements.
	promptStatements = 64
	statementPause   = 5 * time.Millisecond
)

// isolate finds the ids that made a batch fail with cause.
func (q *Query) isolate(ctx context.Context, ids []string, cause error, rows []Row, buffer *[]byte) error {
	if err := q.loadOnce(ctx, nil, nil, buffer); mayBeOneRow(err) {
		return &InvalidError{Cause: err} // it fails with no ids at all
	} else if err != nil {
		return err
	}
	loaded, statements := map[string]Row{}, 0
	failed, err := policy.Isolate(ids, cause, policy.Isolation[string]{
		Try: func(part []string) error {
			if statements++; statements > promptStatements {
				if err := pause.For(ctx, statementPause); err != nil {
					return err
				}
			}
			err := q.loadOnce(ctx, part, rows[:len(part)], buffer)
			for i, id := range part {
				loaded[id] = rows[i]
			}
			return err
		},
		MayBeOneItem: mayBeOneRow,
		MayProbe:     func(failed int) bool { return failed < probes || len(ids) < probedBatch },
		Perm:         rand.Perm,
	})
	for i, id := range ids {
		if rows[i] = loaded[id]; failed[id] != nil {
			rows[i] = Row{Err: fmt.Errorf("query: %w", failed[id])}
		}
	}
	if errors.Is(err, policy.ErrNoneWorks) {
		return nil
	}
	return err
}
