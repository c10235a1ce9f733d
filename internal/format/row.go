package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/preheatd/preheatd/internal/format/fieldname"
	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// Kind is how a column's cells are held and written.
type Kind uint8

// The kinds of column.
const (
	KindInt         Kind = iota // Cell.Int
	KindBool                    // Cell.Int is 0 or 1
	KindFloat                   // Cell.Text, as Postgres prints it
	KindDecimal                 // Cell.Text, as Postgres prints it
	KindText                    // Cell.Text, in UTF-8
	KindBytes                   // Cell.Text holds the bytes of a bytea
	KindJSON                    // Cell.Text is JSON
	KindTimestamp               // Cell.Int is a wall time in µs; the extremes of int64 are ±infinity
	KindTimestampTZ             // Cell.Int is µs since the Unix epoch, with the same extremes
)

// Column describes a column of a query's result.
type Column struct {
	Name string
	Kind Kind
}

// Cell is one column of one row.
type Cell struct {
	Null bool
	Int  int64
	Text []byte
}

// RowEncoder turns rows into a format's data. It is safe for concurrent use.
type RowEncoder struct {
	format  *Format
	columns []encodedColumn
	single  bool   // the one column is the data
	class   string // "@class":"…", or nothing
	open    string
	close   string
}

type encodedColumn struct {
	index int
	kind  Kind
	key   string // with the comma before it and the colon after it
	wrap  string // ["type", or nothing
}

// NewRowEncoder prepares for rows of these columns. The data is valueColumn alone,
// or the whole row if that is "".
func (f *Format) NewRowEncoder(columns []Column, valueColumn string) (*RowEncoder, error) {
	o, classKey := &f.data, cmp.Or(f.data.classKey, "@class")
	e := &RowEncoder{format: f, single: valueColumn != ""}
	if err := o.checkColumns(columns, valueColumn); err != nil {
		return nil, err
	}
	separator := ""
	if o.class != "" {
		e.class, separator = rawjson.Quote(classKey)+":"+rawjson.Quote(o.class), ","
	}
	if o.wrap != "" {
		e.open, e.close = wrapOpening(o.wrap), "]"
	}
	if !e.single {
		e.open, e.close = e.open+"{"+e.class, "}"+e.close
	}
	fields := map[string]bool{classKey: o.class != ""}
	for index, column := range columns {
		if e.single && column.Name != valueColumn {
			continue
		}
		name := fieldname.Of(column.Name, o.camel)
		if fields[name] {
			return nil, fmt.Errorf("the data would have two fields named %q: drop or rename one in the query", name)
		}
		fields[name] = true
		if column.Kind == KindTimestampTZ && o.times.NeedsZone() {
			return nil, fmt.Errorf("column %q is written as %s: %w", column.Name, o.times.Name, ErrNeedsZone)
		}
		encoded := encodedColumn{index: index, kind: column.Kind, wrap: wrapOpening(o.wrapColumns[column.Name])}
		if !e.single {
			encoded.key, separator = separator+rawjson.Quote(name)+":", ","
		}
		e.columns = append(e.columns, encoded)
	}
	return e, nil
}

func wrapOpening(class string) string {
	if class == "" {
		return ""
	}
	return "[" + rawjson.Quote(class) + ","
}

func (o *dataOptions) checkColumns(columns []Column, valueColumn string) error {
	var names []string
	for _, column := range columns {
		names = append(names, column.Name)
	}
	if valueColumn != "" && !slices.Contains(names, valueColumn) {
		return fmt.Errorf("the value column %q is not among the query's columns: %s", valueColumn, strings.Join(names, ", "))
	}
	for column := range o.wrapColumns {
		if !slices.Contains(names, column) {
			return fmt.Errorf("the format's wrap:%s is not among the query's columns: %s", column, strings.Join(names, ", "))
		}
	}
	return nil
}

// Append adds a row's data to dst, as Format.Append takes it and Read returns it.
// ok is false when the value column is NULL, which counts as no row.
func (e *RowEncoder) Append(dst []byte, cells []Cell) (out []byte, ok bool) {
	if e.single {
		column := &e.columns[0]
		switch cell := &cells[column.index]; {
		case cell.Null:
			return dst, false
		case e.format.raw && (column.kind == KindText || column.kind == KindBytes || column.kind == KindJSON):
			if dst == nil {
				dst = []byte{} // an empty text is still a row
			}
			return append(dst, cell.Text...), true
		case column.kind == KindJSON && isNoRow(rawjson.TrimSpace(cell.Text)):
			return dst, false // Read could not tell it from no row
		}
	}
	dst = append(dst, e.open...)
	for i := range e.columns {
		column := &e.columns[i]
		dst = append(dst, column.key...)
		switch cell := &cells[column.index]; {
		case cell.Null:
			dst = append(dst, "null"...)
		case column.wrap != "":
			dst = append(e.appendCell(append(dst, column.wrap...), column.kind, cell), ']')
		default:
			dst = e.appendCell(dst, column.kind, cell)
		}
	}
	return append(dst, e.close...), true
}
