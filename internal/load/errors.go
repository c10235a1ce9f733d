package load

import (
	"errors"
	"fmt"

	"github.com/preheatd/preheatd/internal/format"
)

var (
	// ErrTimeout means that a load ran for longer than it may.
	ErrTimeout = errors.New("the query timed out")
	// ErrPostponed is the error of a row that did not fit in its load. Ask again.
	ErrPostponed = errors.New("the row did not fit in its batch")
)

// InvalidError says that a list cannot be loaded until someone changes it, or
// the tables or grants that it uses.
type InvalidError struct{ Cause error }

func (e *InvalidError) Error() string { return e.Cause.Error() }
func (e *InvalidError) Unwrap() error { return e.Cause }

// IDError fails a whole load, though a single one of its ids may be the cause.
type IDError struct{ Cause error }

func (e *IDError) Error() string { return e.Cause.Error() }
func (e *IDError) Unwrap() error { return e.Cause }

// TooLarge is the error of a value past the size limit.
func TooLarge(size int) error {
	return fmt.Errorf("the value has %d bytes, over the size limit of %d MiB", size, format.MaxValueBytes>>20)
}
