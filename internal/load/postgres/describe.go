package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// InvalidError says that a list's SQL cannot work until someone changes it, or
// the tables or grants that it uses.
type InvalidError struct{ Cause error }

func (e *InvalidError) Error() string { return e.Cause.Error() }
func (e *InvalidError) Unwrap() error { return e.Cause }

func invalid(reason string) error { return &InvalidError{Cause: errors.New(reason)} }

// blame marks an error as the SQL's own fault, if Postgres's code says so.
func blame(err error) error {
	// Not supported, a write in a read-only transaction, no such schema, syntax or access.
	if inClass(err, "0A", "250", "3F", "42") {
		return &InvalidError{Cause: err}
	}
	return err
}

// selection is a user's SELECT in a form that can be selected from.
type selection struct {
	from      string // "(…) q"
	paramOIDs []uint32
	fields    []pgconn.FieldDescription
}

// describe has Postgres check that sql is one SELECT. Nothing is executed.
func (s *Source) describe(ctx context.Context, sql string, p *pace) (found selection, err error) {
	err = s.withConn(ctx, p, func(ctx context.Context, conn *pgx.Conn) error {
		// Alone first, so that an error speaks of the user's text and not of our wrapper.
		described, err := conn.PgConn().Prepare(ctx, "", sql, nil)
		if inClass(err, "22") { // a malformed constant
			return &InvalidError{Cause: err}
		} else if err != nil {
			return blame(err)
		}
		found = selection{paramOIDs: described.ParamOIDs, fields: described.Fields}
		// A semicolon may end the statement, or sit in a string or a comment.
		// Postgres knows which: cut at each in turn, from the end, until it fits.
		for body := strings.TrimRight(sql, "; \t\r\n"); len(found.fields) > 0; {
			found.from = "(" + body + "\n) q"
			if _, err := conn.PgConn().Prepare(ctx, "", "SELECT FROM "+found.from, found.paramOIDs); !inClass(err, "0A", "42") {
				return err
			}
			semicolon := strings.LastIndexByte(body, ';')
			if semicolon < 0 {
				break
			}
			body = body[:semicolon]
		}
		return invalid("it must be one SELECT that returns columns: list SQL is read-only, and cannot write")
	})
	return found, err
}

// EachID passes each value of the query's first column to visit, as text, and
// skips NULLs. The bytes are valid only during the call.
func (s *Source) EachID(ctx context.Context, idsQuery string, visit func(id []byte) error) error {
	ids, err := s.describe(ctx, idsQuery, nil)
	if err == nil && len(ids.paramOIDs) > 0 {
		err = invalid("it takes no parameters")
	}
	if err == nil {
		err = blame(s.run(ctx, statement{sql: "SELECT id FROM " + ids.firstColumnAs("id")}, func(rows *pgconn.ResultReader) error {
			for rows.NextRow() {
				if id := rows.Values()[0]; len(id) > 0 {
					if err := visit(id); err != nil {
						return err
					}
				}
			}
			return nil
		}))
	}
	if err != nil {
		return fmt.Errorf("ids_query: %w", err)
	}
	return nil
}

// firstColumnAs renames the first column, and the others so that none clashes with it.
func (s selection) firstColumnAs(name string) string {
	names := []string{name}
	for i := range s.fields[1:] {
		names = append(names, fmt.Sprint("other", i))
	}
	return s.from + " (" + strings.Join(names, ", ") + ")"
}
