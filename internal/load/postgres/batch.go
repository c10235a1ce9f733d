package postgres

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// batch is the ids of one statement. Postgres is sent their distinct values: 7 and 007 have one.
type batch struct {
	ids       []batchID
	integers  []int64
	texts     []string
	byInteger map[int64]int
	byText    map[string]int
	lastID    []int // of each value
}

type batchID struct {
	value    int // a position among the values
	previous int // the id before it with the same value, or noID
	err      error
}

const noID = -1

// newBatch parses the ids. A malformed one gets its error here, and never reaches
// Postgres, where it would fail the whole statement.
func (p *plan) newBatch(ids []string) *batch {
	b := &batch{ids: make([]batchID, len(ids)), lastID: make([]int, 0, len(ids))}
	if p.matching == byInteger {
		b.integers, b.byInteger = make([]int64, 0, len(ids)), make(map[int64]int, len(ids))
	} else {
		b.texts, b.byText = make([]string, 0, len(ids)), make(map[string]int, len(ids))
	}
	for i, id := range ids {
		number, text, err := p.canonical(id)
		switch {
		case err != nil:
			b.ids[i].err = err
		case p.matching == byInteger:
			addID(b, i, number, b.byInteger, &b.integers)
		default:
			addID(b, i, text, b.byText, &b.texts)
		}
	}
	return b
}

func addID[T comparable](b *batch, i int, value T, positions map[T]int, values *[]T) {
	at, seen := positions[value]
	if !seen {
		at = len(*values)
		positions[value], *values, b.lastID = at, append(*values, value), append(b.lastID, noID)
	}
	b.ids[i], b.lastID[at] = batchID{value: at, previous: b.lastID[at]}, i
}

func (p *plan) canonical(id string) (number int64, text string, err error) {
	switch p.matching {
	case byInteger:
		if number, err = strconv.ParseInt(strings.TrimSpace(id), 10, p.idBits); err != nil {
			return 0, "", fmt.Errorf("malformed id: the query takes %d-bit integers", p.idBits)
		}
		return number, "", nil
	case byUUID:
		parsed, err := uuid.Parse(id)
		if err != nil {
			return 0, "", errors.New("malformed id: the query takes UUIDs")
		}
		return 0, parsed.String(), nil
	default:
		return 0, id, nil
	}
}

// bind encodes the ids as $1.
func (p *plan) bind(conn *pgx.Conn, b *batch) (param []byte, err error) {
	switch {
	case p.paramFormat == pgtype.BinaryFormatCode:
		return conn.TypeMap().Encode(p.paramOID, p.paramFormat, b.integers, nil)
	case p.matching == byInteger:
		return conn.TypeMap().Encode(pgtype.Int8ArrayOID, p.paramFormat, b.integers, nil)
	default:
		// An array literal, which Postgres reads as whatever type $1 has.
		return conn.TypeMap().Encode(pgtype.TextArrayOID, p.paramFormat, b.texts, nil)
	}
}

// valueOf returns the position, among the batch's values, of a row's id.
func (p *plan) valueOf(b *batch, wire [][]byte) (value int, found bool) {
	id := wire[0]
	switch {
	case p.matching == byNothing:
		return 0, true
	case p.matching == byPosition:
		if position := wire[len(wire)-1]; position != nil {
			return int(decodeInt(position)) - 1, true
		}
		return 0, false
	case id == nil:
		return 0, false
	case p.matching == byInteger && p.formats[0] == pgtype.BinaryFormatCode:
		value, found = b.byInteger[decodeInt(id)]
		return value, found
	}
	if value, found = b.byText[string(id)]; found {
		return value, true
	}
	number, text, err := p.canonical(string(id))
	if p.matching == byInteger {
		value, found = b.byInteger[number]
	} else {
		value, found = b.byText[text]
	}
	return value, found && err == nil
}
