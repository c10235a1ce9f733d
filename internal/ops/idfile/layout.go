package idfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// A bar separates cells only under a header, as ids may hold one (auth0|42).
	listDelimiters   = "\t;,"
	headerDelimiters = listDelimiters + "|"

	maxTitleLines = 5
)

// layout says where a file's ids are.
type layout struct {
	start     int // the line of the header, or of the first id
	delimiter rune
	column    int
	name      string // the column's header as written, if it has one
}

func findLayout(head []line, column string) (layout, error) {
	if len(head) == 0 {
		return layout{}, errNoIDs
	}
	for i := range head {
		if delimiter, found := headerDelimiter(head[i], cmp.Or(column, "id")); found {
			return headerLayout(head, i, delimiter, column)
		}
	}
	if column != "" {
		return layout{}, atLine(head[0].number, fmt.Errorf("no column is named %q in %s or the rows after it; check --column",
			column, excerpt(head[0].text)))
	}
	return listLayout(head)
}

// cells is the row on this line, as far as the line alone can tell.
func (l line) cells(delimiter rune) []string {
	cells, _ := splitLine(l.text, delimiter) // the table reports bad quotes
	return tidy(cells)
}

func (l line) cell(delimiter rune, column int) string {
	if cells := l.cells(delimiter); column < len(cells) {
		return unwrapFormula(cells[column])
	}
	return ""
}

func columnsNamed(cells []string, name string, equal func(a, b string) bool) (columns []int) {
	for i, cell := range cells {
		if equal(cell, name) {
			columns = append(columns, i)
		}
	}
	return columns
}

// headerDelimiter returns the delimiter by which l has a cell with the name.
func headerDelimiter(l line, name string) (best rune, found bool) {
	width := 0
	for _, delimiter := range headerDelimiters {
		cells := l.cells(delimiter)
		if len(cells) > width && columnsNamed(cells, name, strings.EqualFold) != nil {
			best, width = delimiter, len(cells)
		}
	}
	return best, width > 0
}

// listDelimiter returns the delimiter of a file that should have one column.
func listDelimiter(head []line) rune {
	for _, l := range head {
		for _, delimiter := range listDelimiters {
			if cells, err := splitLine(trim(l.text), delimiter); err == nil && len(cells) > 1 {
				return delimiter
			}
		}
	}
	return ','
}

func headerLayout(head []line, at int, delimiter rune, column string) (layout, error) {
	header := head[at]
	cells := header.cells(delimiter)
	name := cmp.Or(column, "id")
	if len(cells) == 1 && !strings.ContainsAny(name, listDelimiters) {
		delimiter = listDelimiter(head[at:])
	}
	columns := columnsNamed(cells, name, strings.EqualFold)
	if exact := columnsNamed(cells, column, func(a, b string) bool { return a == b }); column != "" && len(exact) == 1 {
		columns = exact
	}
	if len(columns) > 1 {
		return layout{}, atLine(header.number, fmt.Errorf("%d columns are named %q; rename all but the one with the ids", len(columns), name))
	}
	found := layout{start: header.number, delimiter: delimiter, column: columns[0], name: cells[columns[0]]}
	if at > 0 && found.isAmongRows(head, at) {
		return layout{}, atLine(header.number, fmt.Errorf("%q may be a header under a title, or a value among the rows; "+
			"make the header the first line of the file", found.name))
	}
	if at+1 < len(head) {
		if next := head[at+1]; found.isRivalHeader(next) {
			return layout{}, atLine(next.number, fmt.Errorf("both this line and line %d look like the header; delete the one that is not",
				header.number))
		}
	}
	return found, nil
}

// isAmongRows reports whether the line above the supposed header looks as much
// like data as the line below it.
func (found layout) isAmongRows(head []line, at int) bool {
	above := head[at-1]
	id := above.cell(found.delimiter, found.column)
	if id == "" || filled(above.cells(found.delimiter)) != filled(head[at].cells(found.delimiter)) {
		return false
	}
	if at+1 == len(head) {
		return true
	}
	return shapeOf(id) <= min(word, shapeOf(head[at+1].cell(found.delimiter, found.column)))
}

// isRivalHeader reports whether l, too, names the column, but in another place.
func (found layout) isRivalHeader(l line) bool {
	cells := l.cells(found.delimiter)
	columns := columnsNamed(cells, found.name, strings.EqualFold)
	return columns != nil && columns[0] != found.column &&
		!slices.ContainsFunc(cells, func(cell string) bool { return shapeOf(cell) < word })
}

var likeAHeader = regexp.MustCompile(`(?i:^(.*[_ .#-])?(ids?|uuids?)$|^(sku|key|code|slug|name|username|email)s?$)|[a-z]I[dD]s?$`)

// listLayout is the layout of a file without a header.
func listLayout(head []line) (layout, error) {
	found := layout{start: head[0].number, delimiter: listDelimiter(head)}
	var ids []string
	for _, l := range head {
		cells := l.cells(found.delimiter)
		if filled(cells) > 1 {
			return found, nil // the table reports it
		}
		if len(cells) == 0 {
			continue
		}
		if ids == nil {
			found.start, found.column = l.number, len(cells)-1
		}
		ids = append(ids, unwrapFormula(cells[len(cells)-1]))
	}
	if ids == nil || checkID(ids[0]) != nil || !startsWithLabel(ids) {
		return found, nil
	}
	return layout{}, atLine(found.start, fmt.Errorf(`%s may be an id, a header or a title; if it is a header, name it with --column; `+
		`otherwise put the line "id" above the first id`, excerpt(ids[0])))
}

// startsWithLabel reports whether the first few lines are wordier than all
// that follow, or the first is a usual name for a column.
func startsWithLabel(ids []string) bool {
	shapes := make([]shape, len(ids))
	for i, id := range ids {
		shapes[i] = shapeOf(id)
	}
	for labels := 1; labels <= maxTitleLines && labels < len(ids); labels++ {
		least := slices.Min(shapes[:labels])
		// A few hexadecimal ids can be all digits by chance.
		if least > slices.Max(shapes[labels:]) && (least > code || len(ids)-labels >= 3) {
			return true
		}
	}
	return shapes[0] >= word && likeAHeader.MatchString(ids[0])
}
