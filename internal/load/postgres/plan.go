package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/preheatd/preheatd/internal/format"
)

// plan is how to run a list's query and read its rows, for as long as the
// query's columns stay the same.
type plan struct {
	sql         string
	fields      []pgconn.FieldDescription // the query's own
	formats     []int16                   // of those, and of the columns that sql adds
	columns     []format.Column
	sources     []int // where each column's value is in a result row
	encoder     *format.RowEncoder
	matching    matching
	paramOID    uint32
	paramFormat int16
	idBits      int
	shape       format.Shape
	pace        *pace
}

func (q *Query) makePlan(ctx context.Context) (*plan, error) {
	query, err := q.source.describe(ctx, q.spec.SQL, &q.pace)
	if err != nil {
		return nil, err
	}
	p := &plan{pace: &q.pace, fields: query.fields, formats: make([]int16, len(query.fields))}
	selected := []string{"q.*"}
	for i, field := range query.fields {
		column, native := nativeColumns[field.DataTypeOID]
		source := i
		if native {
			p.formats[i] = wireFormat(column.Kind)
		} else {
			column.Kind, source = format.KindJSON, len(p.formats)
			p.formats = append(p.formats, pgtype.TextFormatCode)
			selected = append(selected, "to_json("+qualified(field)+")")
		}
		column.Name = field.Name
		p.columns, p.sources = append(p.columns, column), append(p.sources, source)
	}
	if p.encoder, err = q.spec.Format.NewRowEncoder(p.columns, q.spec.ValueColumn); err != nil {
		return nil, &InvalidError{Cause: err}
	}
	p.shape = p.encoder.Shape()
	if err := q.planIDs(ctx, p, query); err != nil {
		return nil, err
	}

	from := query.from
	if p.matching == byPosition {
		equal := qualified(p.fields[0]) + " = asked.id"
		if arrayMatching[p.paramOID] == byText || columnMatching[p.fields[0].DataTypeOID] == byText {
			equal = qualified(p.fields[0]) + "::text = asked.id::text"
		}
		from += " LEFT JOIN (SELECT unnest($1) AS id, generate_subscripts($1, 1) AS position) asked ON " + equal
		selected, p.formats = append(selected, "asked.position"), append(p.formats, pgtype.BinaryFormatCode)
	}
	p.sql = "SELECT " + strings.Join(selected, ", ") + " FROM " + from
	return p, nil
}

// Shape is known once the query has been checked or loaded.
func (q *Query) Shape() format.Shape {
	if p := q.plan.Load(); p != nil {
		return p.shape
	}
	return format.Shape{}
}

func qualified(field pgconn.FieldDescription) string {
	return pgx.Identifier{"q", field.Name}.Sanitize()
}

// fits reports whether a result still has the columns that the plan was made
// for. ALTER TABLE changes what SELECT * returns.
func (p *plan) fits(result []pgconn.FieldDescription) bool {
	return len(result) == len(p.formats) && slices.EqualFunc(result[:len(p.fields)], p.fields, func(a, b pgconn.FieldDescription) bool {
		return a.Name == b.Name && a.DataTypeOID == b.DataTypeOID
	})
}

func (p *plan) statement(a *asked) statement {
	stmt := statement{sql: p.sql, pace: p.pace, resultFormats: p.formats}
	if p.matching != byNothing {
		stmt.paramOIDs, stmt.paramFormats = []uint32{p.paramOID}, []int16{p.paramFormat}
		stmt.bind = func(conn *pgx.Conn) ([][]byte, error) {
			param, err := p.bind(conn, a)
			return [][]byte{param}, err
		}
	}
	return stmt
}

func (p *plan) decode(wire [][]byte, cells []format.Cell) {
	for i := range cells {
		cells[i] = decodeCell(p.columns[i].Kind, wire[p.sources[i]])
	}
}
