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
	matching    matching
	paramOID    uint32
	paramFormat int16
	idBits      int
	speed       *speed
}

func (q *Query) replan(ctx context.Context) (*plan, error) {
	query, err := q.db.describe(ctx, q.sql, &q.speed)
	if err != nil {
		return nil, err
	}
	p := &plan{speed: &q.speed, fields: query.fields, formats: make([]int16, len(query.fields))}
	selected := []string{"q.*"}
	for i, field := range query.fields {
		kind, native := nativeKinds[field.DataTypeOID]
		source := i
		if native {
			p.formats[i] = wireFormat(kind)
		} else {
			kind, source = format.KindJSON, len(p.formats)
			p.formats = append(p.formats, pgtype.TextFormatCode)
			selected = append(selected, "to_json("+qualified(field)+")")
		}
		p.columns = append(p.columns, format.Column{Name: field.Name, Kind: kind})
		p.sources = append(p.sources, source)
	}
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
	q.plan.Store(p)
	return p, nil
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

func (p *plan) statement(b *batch) statement {
	stmt := statement{sql: p.sql, speed: p.speed, resultFormats: p.formats}
	if p.matching != byNothing {
		stmt.paramOIDs, stmt.paramFormats = []uint32{p.paramOID}, []int16{p.paramFormat}
		stmt.bind = func(conn *pgx.Conn) ([]byte, error) { return p.bind(conn, b) }
	}
	return stmt
}

func (p *plan) decode(wire [][]byte, cells []format.Cell) {
	for i := range cells {
		cells[i] = decodeCell(p.columns[i].Kind, wire[p.sources[i]])
	}
}
