// Package idfile reads ids from a list or a CSV file, as people save them.
// Where a file can be read in two ways, it is refused, with the line and a fix.
package idfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// MaxIDBytes is the length of the longest id.
	MaxIDBytes = 512
	// MaxIDs is the most ids that a file may hold, repeats included.
	MaxIDs = 20_000_000
)

var errNoIDs = errors.New("the file holds no ids")

// Read returns the ids in r, in their order and spelling, without repeats.
// column names the header of their column, in any letter case. If it is empty,
// the file must have a column named id, or only one column.
func Read(r io.Reader, column string) ([]string, error) {
	return read(r, column, MaxIDs)
}

func read(r io.Reader, column string, limit int) ([]string, error) {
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

	var ids []string
	var audit numberAudit
	for {
		id, line, err := table.nextID()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if err := CheckID(id); err != nil {
			return nil, atLine(line, err)
		}
		if len(ids) == limit {
			return nil, atLine(line, fmt.Errorf("the file holds more than %d ids; split it", limit))
		}
		if id != layout.name {
			audit.add(id, line)
		}
		ids = append(ids, id)
	}
	if err := audit.verdict(); err != nil {
		return nil, err
	}
	// Joined exports repeat their header. Among words, though, it is an id:
	// "id" is Indonesia.
	if !audit.sawWord {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == layout.name })
	}
	if len(ids) == 0 {
		return nil, errNoIDs
	}
	return withoutRepeats(ids), nil
}

func withoutRepeats(ids []string) []string {
	seen := make(map[string]struct{}, len(ids))
	unique := ids[:0]
	for _, id := range ids {
		if seen[id] = struct{}{}; len(seen) > len(unique) {
			unique = append(unique, id)
		}
	}
	return unique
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
