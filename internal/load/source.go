package load

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/preheatd/preheatd/internal/format"
)

// Source gives one list's rows as its format's data. It is safe for concurrent use.
type Source struct {
	loader      Loader
	format      *format.Format
	valueColumn string
	// It outlasts a loader that breaks: other batches need its shape to tell foreign values.
	encoding atomic.Pointer[encoding]
}

// encoding serves for as long as the loader's columns stay the same.
type encoding struct {
	columns []format.Column
	encoder *format.RowEncoder
	shape   format.Shape
}

// NewSource returns a source that is checked on first use. The data is
// valueColumn alone, or the whole record if that is "".
func NewSource(loader Loader, f *format.Format, valueColumn string) *Source {
	return &Source{loader: loader, format: f, valueColumn: valueColumn}
}

// Row is what the source has for one id. With no Data and no Err, the load
// succeeded and omitted the id: the only sign that a row is gone.
type Row struct {
	Data []byte
	Err  error
}

// Check finds what is wrong with the list, without loading anything. Once it has passed, it costs nothing.
func (s *Source) Check(ctx context.Context) error {
	if s.encoding.Load() != nil {
		return nil
	}
	columns, err := s.loader.Columns(ctx)
	if err != nil {
		return err
	}
	if _, err := s.encoderFor(columns); err != nil {
		return fmt.Errorf("query: %w", err)
	}
	return nil
}

// Shape is known once the source has been checked or loaded.
func (s *Source) Shape() format.Shape {
	if e := s.encoding.Load(); e != nil {
		return e.shape
	}
	return format.Shape{}
}

func (s *Source) encoderFor(columns []format.Column) (*format.RowEncoder, error) {
	if e := s.encoding.Load(); e != nil && slices.Equal(e.columns, columns) {
		return e.encoder, nil
	}
	encoder, err := s.format.NewRowEncoder(columns, s.valueColumn)
	if err != nil {
		return nil, &InvalidError{Cause: err}
	}
	s.encoding.Store(&encoding{columns: columns, encoder: encoder, shape: encoder.Shape()})
	return encoder, nil
}

// Load returns the row of each id, as it is after the call begins. An error that
// one id or row causes is that row's alone. The data is appended to *buffer.
func (s *Source) Load(ctx context.Context, ids []string, buffer *[]byte) ([]Row, error) {
	if err := s.Check(ctx); err != nil {
		return nil, err
	}
	rows, err := s.loadTogether(ctx, ids, buffer)
	if mayBeOneID(err) {
		return s.isolate(ctx, ids, err, buffer)
	}
	return rows, err
}

func (s *Source) loadTogether(ctx context.Context, ids []string, buffer *[]byte) ([]Row, error) {
	sink := encodingSink{source: s, buffer: *buffer, spans: make([]span, len(ids))}
	if err := s.loader.Load(ctx, ids, &sink); err != nil {
		return nil, err
	}
	*buffer = sink.data
	return sink.rows(), nil
}
