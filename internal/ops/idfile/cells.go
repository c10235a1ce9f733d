package idfile

import (
	"errors"
	"io"
	"strings"
)

var errQuote = errors.New("a quote is not closed at the end of its cell; close or remove it")

// appendCells splits the row that begins on l, trims its cells, and drops the blank ones at the end.
// Unlike encoding/csv, it allows spaces around a quoted cell and quotes within a bare one (12" pizza),
// and yet refuses a quote that is left open, which would swallow rows.
func (l line) appendCells(cells []string, delimiter string, more func() (line, error)) ([]string, error) {
	width := 0
	for text, found := l.text, true; found; {
		var cell, rest string
		cell, rest, found = strings.Cut(text, delimiter)
		if cell = trim(cell); strings.HasPrefix(cell, `"`) {
			quoted, after, err := l.unquote(text[strings.IndexByte(text, '"')+1:], more)
			if err != nil {
				return nil, err
			}
			if after, rest, found = strings.Cut(after, delimiter); trim(after) != "" {
				return nil, atLine(l.number, errQuote)
			}
			cell = trim(quoted)
		}
		if cells, text = append(cells, unwrapFormula(cell)), rest; cell != "" {
			width = len(cells)
		}
	}
	return cells[:width], nil
}

// unquote reads from after an opening quote to the closing one, which may be on a later line.
func (l line) unquote(text string, more func() (line, error)) (cell, rest string, err error) {
	var quoted strings.Builder
	for quoted.Len() <= maxRowBytes {
		part, after, found := strings.Cut(text, `"`)
		quoted.WriteString(part)
		switch {
		case !found:
			next, err := more()
			if errors.Is(err, io.EOF) {
				return "", "", atLine(l.number, errQuote)
			}
			if err != nil {
				return "", "", err
			}
			quoted.WriteByte('\n')
			text = next.text
		case strings.HasPrefix(after, `"`):
			quoted.WriteByte('"')
			text = after[1:]
		default:
			return quoted.String(), after, nil
		}
	}
	return "", "", atLine(l.number, errRowTooLong)
}

// cells is the row on this line, or nil if the line alone is not a row.
func (l line) cells(delimiter string) []string {
	cells, _ := l.appendCells(nil, delimiter, func() (line, error) { return line{}, io.EOF })
	return cells
}

// unwrapFormula reads ="007", by which exports keep a spreadsheet off an id.
func unwrapFormula(cell string) string {
	if len(cell) > len(`=""`) && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`) {
		return cell[2 : len(cell)-1]
	}
	return cell
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if cell != "" {
			count++
		}
	}
	return count
}
