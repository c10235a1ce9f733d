package postgres

import (
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preheatd/preheatd/internal/connect/sqlstate"
	"github.com/preheatd/preheatd/internal/load"
)

func invalid(reason string) error { return &load.InvalidError{Cause: errors.New(reason)} }

// markInvalid marks an error as the SQL's own fault, if Postgres's code says so.
func markInvalid(err error) error {
	// Not supported, a write in a read-only transaction, no such schema, syntax or access.
	if inClass(err, "0A", "250", "3F", "42") {
		return &load.InvalidError{Cause: err}
	}
	return err
}

func queryError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("query: %w", markInvalid(err))
}

// mayBeOneRow reports an error that a single id or row can cause. A function
// can raise any code, so these are the classes that cannot be one row's: the
// connection, the transaction, the SQL itself, and the server's resources.
func mayBeOneRow(err error) bool {
	if _, ofTheSQL := errors.AsType[*load.InvalidError](err); ofTheSQL || statementCode(err) == "" {
		return false
	}
	// This is how types such as ltree, tsquery and regrole refuse a malformed value.
	return inClass(err, pgerrcode.SyntaxError, pgerrcode.InvalidName, pgerrcode.NameTooLong, pgerrcode.UndefinedObject) ||
		!inClass(err, "08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "55", "57", "58")
}

// statementCode is the code with which Postgres refused a statement, or "". A refused login has none.
func statementCode(err error) string {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return ""
	}
	return sqlstate.Of(err)
}

func inClass(err error, classes ...string) bool {
	return statementCode(err) != "" && sqlstate.Is(err, classes...)
}
