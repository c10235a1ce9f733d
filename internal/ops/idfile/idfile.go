// Package idfile reads ids from a list or a CSV file, as people save them, or from a flag.
// [Read] refuses a file whose rows and columns are in doubt. Whether their cells are
// ids is for the list's query to say, in a [Check].
package idfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/preheatd/preheatd/hotkeys"
)

var errNoIDs = errors.New("the file holds no ids")

// File is the ids of a file, in their order and spelling, without repeats.
type File struct {
	IDs    *hotkeys.IDSet
	header string // of their column, if it has one
}

// Read takes the ids from the column with that header, in any letter case. If
// column is empty, the file must have a column named id, or only one column.
func Read(r io.Reader, column string) (File, error) { return read(r, column, hotkeys.MaxIDs) }

// read counts repeats towards the limit, so that endless input ends.
func read(r io.Reader, column string, limit int) (File, error) {
	source, err := newLines(r)
	if err != nil {
		return File{}, err
	}
	table, err := findLayout(source.head, trim(column))
	if err != nil {
		return File{}, err
	}
	source.head = source.head[table.start:]

	file := File{IDs: hotkeys.NewIDSet(0), header: table.idIn(table.header)}
	var cells []string
	for count, sawWord := 0, false; ; {
		row, err := source.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && !row.holdsData() {
			continue
		}
		if err == nil {
			cells, err = row.appendCells(cells[:0], table.delimiter, source.next)
		}
		if err != nil {
			return File{}, err
		}
		// Joined exports repeat their header. Among words, though, it may be an id: "id" is Indonesia.
		if len(cells) == 0 || slices.Equal(cells, table.header) && (len(cells) > 1 || count > 0 && !sawWord) {
			continue
		}
		if count++; count > limit {
			return File{}, atLine(row.number, fmt.Errorf("the file holds more than %d ids; split it", limit))
		}
		id := table.idIn(cells)
		if err = table.checkRow(cells); err == nil {
			err = add(file.IDs, id)
		}
		if err != nil {
			return File{}, atLine(row.number, err)
		}
		sawWord = sawWord || !hasDigit(id)
	}
	if file.IDs.Len() == 0 {
		return File{}, errNoIDs
	}
	return file, nil
}

// Split returns the ids that commas or line breaks separate, with CSV's quotes. There may be none.
func Split(text string) (*hotkeys.IDSet, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, true
	rows, err := reader.ReadAll()
	ids := hotkeys.NewIDSet(0)
	for _, cell := range slices.Concat(rows...) {
		if id := trim(cell); id != "" && err == nil {
			err = add(ids, id)
		}
	}
	return ids, err
}

func add(ids *hotkeys.IDSet, id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	return ids.Add([]byte(id))
}

// checkID refuses an id that is too long, is not text, or has been rounded by a spreadsheet.
func checkID(id string) error {
	switch {
	case len(id) > hotkeys.MaxIDBytes:
		return fmt.Errorf("the id %s is longer than %d bytes; put one id on each line", excerpt(id), hotkeys.MaxIDBytes)
	case !strings.ContainsFunc(id, func(r rune) bool { return r < '0' || r > 'z' }):
		return nil // most ids
	case strings.ContainsRune(id, utf8.RuneError):
		return fmt.Errorf("the id %s is not valid UTF-8; save the file as UTF-8", excerpt(id))
	case strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("the id %s holds a tab, line break or other control character; remove it", excerpt(id))
	case isRounded(id):
		return fmt.Errorf("%s is a number that a spreadsheet has rounded, so the id's digits are lost; "+
			"export the ids again, with their column formatted as text", excerpt(id))
	}
	return nil
}

// With neither a decimal mark nor a plus, it is hexadecimal, as is 12e45678.
var scientific = regexp.MustCompile(`^[+-]?\d+([.,]\d+[eE]\+?|[eE]\+)\d{1,3}$`)

func isRounded(id string) bool { return strings.ContainsAny(id, ".,+") && scientific.MatchString(id) }

func hasDigit(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

// isPadding covers spaces, and the invisible marks that copying leaves: byte
// order marks, zero-width spaces, direction marks, and DOS's end of file.
func isPadding(r rune) bool {
	return unicode.IsSpace(r) || r == '\x1a' || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
}

func trim(cell string) string { return strings.TrimFunc(cell, isPadding) }

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

// excerpt quotes the start of some text from the file.
func excerpt(text string) string {
	const shown = 60
	text = strings.TrimSpace(text)
	if len(text) > shown {
		return fmt.Sprintf("%.*q...", shown, text)
	}
	return fmt.Sprintf("%q", text)
}
