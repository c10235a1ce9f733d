package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preheatd/preheatd/internal/format"
)

// maxLoadBytes bounds the memory of one load, whatever its rows turn out to hold.
const maxLoadBytes = 32 << 20

// ErrPostponed is the error of a row that did not fit in its load. Ask again.
var ErrPostponed = errors.New("the row did not fit in its batch")

var (
	errTwoRows       = errors.New("the query returned more than one row for it; aggregate them, as with json_agg")
	errStrayRow      = errors.New("the query returned a row for an id that was not asked for; its first column must be the id")
	errColumnsDiffer = errors.New("the query's columns changed while it ran")
)

// Spec is a list's query, and how its rows become data.
type Spec struct {
	SQL         string
	Single      bool // no ids and no $1
	ValueColumn string
	Format      *format.Format
}

// Query loads one list's rows. It is safe for concurrent use.
type Query struct {
	source *Source
	spec   Spec
	plan   atomic.Pointer[plan]
	pace   pace
}

// Query returns a query that is checked on first use.
func (s *Source) Query(spec Spec) *Query { return &Query{source: s, spec: spec} }

// Row is what the database has for one id. With no Data and no Err, the query
// succeeded and omitted the id: the only sign that a row is gone.
type Row struct {
	Data []byte
	Err  error
}

// Check has Postgres look at the query without running it.
func (q *Query) Check(ctx context.Context) error {
	_, err := q.currentPlan(ctx)
	return queryError(err)
}

func (q *Query) currentPlan(ctx context.Context) (*plan, error) {
	if p := q.plan.Load(); p != nil {
		return p, nil
	}
	return q.replan(ctx)
}

// replan keeps the old plan until there is a new one: other batches need its shape to tell foreign values.
func (q *Query) replan(ctx context.Context) (*plan, error) {
	p, err := q.makePlan(ctx)
	if err == nil {
		q.plan.Store(p)
	}
	return p, err
}

// Load returns the row of each id, read in a snapshot that begins after the
// call does. An error that one id or row causes is that row's alone. The data
// is appended to *buffer.
func (q *Query) Load(ctx context.Context, ids []string, buffer *[]byte) ([]Row, error) {
	rows := make([]Row, len(ids))
	err := q.load(ctx, ids, rows, buffer)
	if mayBeOneRow(err) && !q.spec.Single {
		err = q.isolate(ctx, ids, err, rows, buffer)
	}
	return rows, queryError(err)
}

func queryError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("query: %w", blame(err))
}

// load runs one statement, and a second with a new plan if a table has changed under the first.
// Postgres calls a wrong number of result formats a protocol violation.
func (q *Query) load(ctx context.Context, ids []string, rows []Row, buffer *[]byte) error {
	planned := q.plan.Load() != nil
	err := q.loadOnce(ctx, ids, rows, buffer)
	if !planned || !errors.Is(err, errColumnsDiffer) && !inClass(err, pgerrcode.ProtocolViolation, "42") {
		return err
	}
	if _, err := q.replan(ctx); err != nil {
		return err
	}
	return q.loadOnce(ctx, ids, rows, buffer)
}

func (q *Query) loadOnce(ctx context.Context, ids []string, rows []Row, buffer *[]byte) error {
	p, err := q.currentPlan(ctx)
	if err != nil {
		return err
	}
	clear(rows)
	a := p.ask(ids, rows)
	return q.source.run(ctx, p.statement(a), func(result *pgconn.ResultReader) error {
		return p.read(result, a, rows, buffer)
	})
}

func (p *plan) read(result *pgconn.ResultReader, a *asked, rows []Row, buffer *[]byte) error {
	if !p.fits(result.FieldDescriptions()) {
		return errColumnsDiffer
	}
	type found struct {
		from, to int
		rows     int
		present  bool
		err      error
	}
	slots := make([]found, a.count())
	cells := make([]format.Cell, len(p.columns))
	data, stray := *buffer, false
	for result.NextRow() {
		index, asked := p.slotOf(a, result.Values())
		if !asked {
			stray = true
			continue
		}
		slot := &slots[index]
		switch slot.rows++; {
		case slot.rows > 1:
			slot.err = errTwoRows
		case len(data) > maxLoadBytes:
			slot.err = ErrPostponed
		default:
			p.decode(result.Values(), cells)
			slot.from = len(data)
			data, slot.present = p.encoder.Append(data, cells)
			slot.to = len(data)
			if slot.to-slot.from > format.MaxValueBytes {
				slot.err, data = TooLarge(slot.to-slot.from), data[:slot.from]
			}
		}
	}
	if data == nil {
		data = []byte{} // empty text is data too
	}
	*buffer = data

	for i, index := range a.slots {
		if index == noSlot {
			continue
		}
		rows[i] = Row{} // a statement that was cut short may have been here before
		switch slot := &slots[index]; {
		case slot.err != nil:
			rows[i].Err = slot.err
		case slot.present:
			rows[i].Data = data[slot.from:slot.to:slot.to]
		case slot.rows == 0 && stray:
			rows[i].Err = errStrayRow // it may be this id's row, so the id is not known to be gone
		}
	}
	return nil
}

// TooLarge is the error of a value past the size limit.
func TooLarge(size int) error {
	return fmt.Errorf("the value has %d bytes, over the size limit of %d MiB", size, format.MaxValueBytes>>20)
}
