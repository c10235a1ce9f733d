package idfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// layout says where a file's ids are.
type layout struct {
	start     int // the position in the head of the first row
	delimiter string
	column    int
	header    []string // nil if the file has none
}

func findLayout(head []line, column string) (layout, error) {
	if len(head) == 0 {
		return layout{}, errNoIDs
	}
	name := cmp.Or(column, "id")
	for i, l := range head {
		found := layout{start: i + 1}
		for _, delimiter := range []string{"\t", ";", ",", "|"} {
			if cells := l.cells(delimiter); len(cells) > len(found.header) && columnsNamed(cells, name) != nil {
				found.delimiter, found.header = delimiter, cells
			}
		}
		if len(found.header) == 1 && !strings.ContainsAny(name, "\t;,") {
			found.delimiter = listDelimiter(head[i:])
		}
		if found.header != nil {
			return found.withColumn(head, column)
		}
	}
	switch {
	case column == "":
		delimiter := listDelimiter(head)
		return layout{delimiter: delimiter, column: max(0, len(head[0].cells(delimiter))-1)}, nil
	case slices.ContainsFunc(head, func(l line) bool { return strings.ContainsRune(l.text, utf8.RuneError) }):
		return layout{}, fmt.Errorf("no column is named %q, and the file is not in UTF-8, but perhaps in GBK or Windows-1252; "+
			"check --column, and save the file as UTF-8", column)
	}
	return layout{}, atLine(head[0].number, fmt.Errorf("no column is named %q in %s or the rows after it; check --column", column, excerpt(head[0].text)))
}

func columnsNamed(cells []string, name string) (columns []int) {
	for i, cell := range cells {
		if strings.EqualFold(cell, name) {
			columns = append(columns, i)
		}
	}
	return columns
}

// listDelimiter returns the delimiter of a file that should have one column.
// An id may hold a bar (auth0|42), but does not end with one.
func listDelimiter(head []line) string {
	for _, l := range head {
		if l.text = trim(l.text); strings.HasSuffix(l.text, "|") {
			return "|"
		}
		for _, delimiter := range []string{"\t", ";", ","} {
			if len(l.cells(delimiter)) > 1 || strings.HasSuffix(l.text, delimiter) {
				return delimiter
			}
		}
	}
	return ","
}

// withColumn finds the ids' column in the header.
func (t layout) withColumn(head []line, column string) (layout, error) {
	name, at := cmp.Or(column, "id"), t.start-1
	columns := columnsNamed(t.header, name)
	if exact := slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return t.header[i] != column }); len(exact) == 1 {
		columns = exact
	}
	if len(columns) > 1 {
		return t, atLine(head[at].number, fmt.Errorf("%d columns are named %q; rename all but the one with the ids", len(columns), name))
	}
	t.column = columns[0]
	if at > 0 && t.isRow(head[at-1], head[t.start:]) {
		return t, atLine(head[at].number, fmt.Errorf("%q may be a header under a title, or a value among the rows; "+
			"make the header the first line of the file", t.header[t.column]))
	}
	return t, nil
}

// isRow reports whether the line above the header looks as much like data as the line below it.
// Taken for a title, its id would be lost, which no later check could see.
func (t layout) isRow(above line, below []line) bool {
	cells := above.cells(t.delimiter)
	id := t.idIn(cells)
	if id == "" || filled(cells) != filled(t.header) {
		return false
	}
	if len(below) == 0 {
		return true
	}
	next := t.idIn(below[0].cells(t.delimiter))
	return !strings.Contains(id, " ") && (hasDigit(id) || !hasDigit(next))
}

func (t layout) idIn(cells []string) string {
	if t.column < len(cells) {
		return cells[t.column]
	}
	return ""
}

// checkRow refuses a row that does not fit the layout.
func (t layout) checkRow(cells []string) error {
	fits := len(cells) <= len(t.header) || t.header == nil && len(cells) == t.column+1 && filled(cells) == 1
	if fits && t.idIn(cells) != "" {
		return nil
	}
	text := strings.Join(cells, t.delimiter)
	switch {
	case isRounded(text): // its decimal comma split it
		return checkID(text)
	case fits:
		return fmt.Errorf("the row %s has nothing under %q; fill in its id, or delete the row", excerpt(text), t.header[t.column])
	case t.header != nil:
		return fmt.Errorf("the row %s has more cells than the header; name every column, and put quotes around a cell that holds %q",
			excerpt(text), t.delimiter)
	}
	return fmt.Errorf("%s has several columns, and none is named id; name the ids' header with --column, "+
		"add a header row, or put one id on each line", excerpt(text))
}
