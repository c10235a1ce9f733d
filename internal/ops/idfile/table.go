package idfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// table reads the id of each row.
type table struct {
	layout
	source *lines
	rows   *csv.Reader
	header []string // nil if the file has none
}

func newTable(source *lines, found layout) (*table, error) {
	source.skipTo(found.start)
	t := &table{layout: found, source: source, rows: newCSV(source, found.delimiter)}
	if found.name == "" {
		return t, nil
	}
	header, err := t.nextRow()
	t.header = slices.Clone(header)
	return t, err
}

func newCSV(r io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = delimiter, -1, true
	rows.TrimLeadingSpace = delimiter != '\t' // it would swallow empty cells
	return rows
}

var spacedQuote = regexp.MustCompile(`(^|[,;|\t]) +"|"[ \x{a0}]+([,;|\t]|$)`)

// splitLine reads one line as a row. Unlike a strict reader, it allows spaces
// around a quoted cell, and quotes within a bare one (12" pizza).
func splitLine(text string, delimiter rune) ([]string, error) {
	text = spacedQuote.ReplaceAllString(strings.TrimSuffix(text, "\n"), `$1"$2`)
	cells, err := newCSV(strings.NewReader(text), delimiter).Read()
	if errors.Is(err, csv.ErrBareQuote) {
		lenient := newCSV(strings.NewReader(text), delimiter)
		lenient.LazyQuotes = true
		cells, err = lenient.Read()
	}
	return cells, err
}

// tidy trims the cells, and drops the blank ones at the end.
func tidy(cells []string) []string {
	width := 0
	for i, cell := range cells {
		cells[i] = trim(cell)
		if cells[i] != "" {
			width = i + 1
		}
	}
	return cells[:width]
}

func (t *table) nextRow() ([]string, error) {
	t.source.rowBytes = 0
	cells, err := t.rows.Read()
	if err == nil {
		return tidy(cells), nil
	}
	if !errors.Is(err, csv.ErrQuote) && !errors.Is(err, csv.ErrBareQuote) {
		return nil, err
	}
	// Leniency stops at the line's end, or a stray quote would swallow rows.
	if t.source.rowStart == t.source.number {
		if cells, err := splitLine(string(t.source.current), t.delimiter); err == nil {
			return tidy(cells), nil
		}
	}
	return nil, atLine(t.source.rowStart, errors.New("a quote is not closed at the end of its cell; close or remove it"))
}

func (t *table) nextID() (id string, line int, err error) {
	for {
		cells, err := t.nextRow()
		if err != nil {
			return "", 0, err
		}
		if t.holdsNoData(cells) {
			continue
		}
		if err := t.checkRow(cells); err != nil {
			return "", 0, atLine(t.source.rowStart, err)
		}
		return unwrapFormula(cells[t.column]), t.source.rowStart, nil
	}
}

func (t *table) holdsNoData(cells []string) bool {
	switch {
	case len(cells) == 0:
		return true
	case len(cells) > 1:
		return slices.Equal(cells, t.header)
	default:
		return isDecoration(cells[0])
	}
}

func (t *table) checkRow(cells []string) error {
	overflows := len(cells) > max(len(t.header), t.column+1)
	if t.header == nil && !overflows {
		overflows = len(cells) <= t.column || filled(cells) > 1
	}
	if !overflows && len(cells) > t.column && cells[t.column] != "" {
		if len(cells) == 1 && len(t.header) > 1 && shapeOf(cells[0]) == phrase {
			return fmt.Errorf("%s looks like a note, not a row; delete it, or fill in another of its cells", excerpt(cells[0]))
		}
		return nil
	}
	text := strings.Join(cells, string(t.delimiter))
	switch {
	case isRounded(text): // its decimal comma split it
		return roundedError(text)
	case !overflows:
		return fmt.Errorf("the row %s has nothing under %q; fill in its id, or delete the row", excerpt(text), t.name)
	case t.header != nil:
		return fmt.Errorf("the row %s has more cells than the header; name every column, and put quotes around a cell that holds %q",
			excerpt(text), t.delimiter)
	default:
		return fmt.Errorf("%s has several columns, and none is named id; name the ids' header with --column, "+
			"add a header row, or put one id on each line", excerpt(text))
	}
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if cell != "" {
			count++
		}
	}
	return count
}
