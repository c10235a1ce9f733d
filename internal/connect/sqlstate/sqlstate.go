// Package sqlstate reads the code of an error from Postgres.
package sqlstate

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Of returns the code with which Postgres refused something, or "" if err is no such refusal.
func Of(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Is reports whether err has one of the codes, or is in one of the two-letter classes.
func Is(err error, codesOrClasses ...string) bool {
	code := Of(err)
	return slices.ContainsFunc(codesOrClasses, func(wanted string) bool { return strings.HasPrefix(code, wanted) })
}
