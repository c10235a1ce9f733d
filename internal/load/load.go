// Package load reads the rows of a list. A [Loader] turns ids into records, and
// knows no format. A [Source] encodes those records, and keeps a bad id from
// harming the others, whatever the loader.
package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/preheatd/preheatd/internal/format"
)

// Loader reads one list's records. It is safe for concurrent use.
type Loader interface {
	// Columns checks the loader anew, without loading anything.
	Columns(ctx context.Context) ([]format.Column, error)
	// Load passes the ids' records to sink, as they are after the call begins. An
	// id that it says nothing of has no record. If it fails, nothing that it passed counts.
	Load(ctx context.Context, ids []string, sink Sink) error
}

// Sink receives one load. i is a position among the load's ids.
type Sink interface {
	// Begin comes first. It comes again if the load starts over, and then cancels all before it.
	Begin(columns []format.Column) error
	// Record's cells are valid only during the call.
	Record(i int, cells []format.Cell)
	// Fail gives an id an error of its own, which overrules its record.
	Fail(i int, err error)
}

// Records returns a copy of each id's cells, or nil where the loader gave none.
// It is for samples, and so leaves out the errors of single ids.
func Records(ctx context.Context, loader Loader, ids ...string) ([]format.Column, [][]format.Cell, error) {
	sink := copier{records: make([][]format.Cell, len(ids))}
	if err := loader.Load(ctx, ids, &sink); err != nil {
		return nil, nil, err
	}
	return sink.columns, sink.records, nil
}

type copier struct {
	columns []format.Column
	records [][]format.Cell
}

func (c *copier) Begin(columns []format.Column) error {
	c.columns = columns
	clear(c.records)
	return nil
}

func (c *copier) Record(i int, cells []format.Cell) {
	for _, cell := range cells {
		cell.Text = bytes.Clone(cell.Text)
		c.records[i] = append(c.records[i], cell)
	}
}

func (*copier) Fail(int, error) {}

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
