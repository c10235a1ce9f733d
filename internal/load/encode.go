package load

import "github.com/preheatd/preheatd/internal/format"

// maxLoadBytes bounds the memory of one load, whatever its rows turn out to hold.
const maxLoadBytes = 32 << 20

// encodingSink encodes each record as it arrives.
type encodingSink struct {
	source  *Source
	encoder *format.RowEncoder
	buffer  []byte // as the caller gave it
	data    []byte // buffer, and the records so far
	spans   []span
}

// span is a row by its offsets, since the data moves as it grows.
type span struct {
	from, to int
	present  bool
	err      error
}

func (s *encodingSink) Begin(columns []format.Column) (err error) {
	clear(s.spans)
	s.data = s.buffer
	s.encoder, err = s.source.encoderFor(columns)
	return err
}

func (s *encodingSink) Record(i int, cells []format.Cell) {
	row := &s.spans[i]
	if row.from = len(s.data); row.from > maxLoadBytes {
		row.err = ErrPostponed
		return
	}
	s.data, row.present = s.encoder.Append(s.data, cells)
	if row.to = len(s.data); row.to-row.from > format.MaxValueBytes {
		row.err, s.data = TooLarge(row.to-row.from), s.data[:row.from]
	}
}

func (s *encodingSink) Fail(i int, err error) { s.spans[i].err = err }

func (s *encodingSink) rows() []Row {
	rows := make([]Row, len(s.spans))
	for i, span := range s.spans {
		if rows[i].Err = span.err; span.present && span.err == nil {
			rows[i].Data = s.data[span.from:span.to:span.to]
		}
	}
	return rows
}
