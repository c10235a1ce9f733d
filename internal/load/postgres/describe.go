package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preheatd/preheatd/internal/load"
)

// selection is a user's SELECT in a form that can be selected from.
type selection struct {
	from      string // "(…) q"
	paramOIDs []uint32
	fields    []pgconn.FieldDescription
}

// describe has Postgres check that sql is one SELECT. Nothing is executed.
func (db *DB) describe(ctx context.Context, sql string, speed *speed) (found selection, err error) {
	err = db.withConn(ctx, speed, func(ctx context.Context, conn *pgx.Conn) error {
		// Alone first, so that an error speaks of the user's text and not of our wrapper.
		described, err := conn.PgConn().Prepare(ctx, "", sql, nil)
		if inClass(err, "22") { // a malformed constant
			return &load.InvalidError{Cause: err}
		} else if err != nil {
			return markInvalid(err)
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
func (db *DB) EachID(ctx context.Context, idsQuery string, visit func(id []byte) error) error {
	ids, err := db.describe(ctx, idsQuery, nil)
	if err == nil && len(ids.paramOIDs) > 0 {
		err = invalid("it takes no parameters")
	}
	if err == nil {
		err = markInvalid(db.run(ctx, statement{sql: "SELECT id FROM " + ids.firstColumnAs("id")}, func(rows *pgconn.ResultReader) error {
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
