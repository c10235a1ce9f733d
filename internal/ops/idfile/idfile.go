// Package idfile reads ids from a list or a CSV file, as people save them, or from a flag.
// Where a file can be read in two ways, it is refused, with the line and a fix.
package idfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/preheatd/preheatd/hotkeys"
)

var errNoIDs = errors.New("the file holds no ids")

// Read returns the ids in r, in their order and spelling, without repeats.
// column names the header of their column, in any letter case. If it is empty,
// the file must have a column named id, or only one column.
func Read(r io.Reader, column string) (*hotkeys.IDSet, error) {
	return read(r, column, hotkeys.MaxIDs)
}

// read counts repeats towards the limit, so that endless input ends.
func read(r io.Reader, column string, limit int) (*hotkeys.IDSet, error) {
	source := newLines(r)
	head, err := source.peek()
	if err != nil {
		return nil, err
	}
	layout, err := findLayout(head, trim(column))
	if err != nil {
		return nil, err
	}
	table, err := newTable(source, layout)
	if err != nil {
		return nil, err
	}

	ids := hotkeys.NewIDSet(0)
	var audit numberAudit
	headerAgainAt := -1 // where the header first recurs among the ids
	for count := 0; ; count++ {
		id, line, err := table.nextID()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if count == limit {
			return nil, atLine(line, fmt.Errorf("the file holds more than %d ids; split it", limit))
		}
		if id != layout.name {
			audit.add(id, line)
			if err := add(ids, id); err != nil {
				return nil, atLine(line, err)
			}
		} else if headerAgainAt < 0 {
			headerAgainAt = ids.Len()
		}
	}
	if err := audit.verdict(); err != nil {
		return nil, err
	}
	if ids.Len() == 0 {
		return nil, errNoIDs
	}
	// Joined exports repeat their header. Among words, though, it is an id:
	// "id" is Indonesia.
	if headerAgainAt >= 0 && audit.sawWord {
		return hotkeys.IDSetOf(slices.Insert(ids.Range(0, ids.Len()), headerAgainAt, layout.name)...)
	}
	return ids, nil
}

// Split returns the ids that commas or line breaks separate, with CSV's quotes. There may be none.
func Split(text string) (*hotkeys.IDSet, error) {
	ids := hotkeys.NewIDSet(0)
	for rows := newCSV(strings.NewReader(text), ','); ; {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return ids, nil
		}
		if err != nil {
			return nil, err
		}
		for _, cell := range cells {
			if id := trim(cell); id != "" {
				if err := add(ids, id); err != nil {
					return nil, err
				}
			}
		}
	}
}

func add(ids *hotkeys.IDSet, id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	return ids.Add([]byte(id))
}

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
