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
	ids       []string
	integers  []int64
	texts     []string
	byInteger map[int64]int // the position of the last id with that value
	byText    map[string]int
	previous  []int // for each id, the one before it with the same value, or noID
}

const noID = -1

// newBatch leaves out the malformed ids, each of which would fail the whole statement.
func (p *plan) newBatch(ids []string) *batch {
	b := &batch{ids: ids, previous: make([]int, len(ids))}
	if p.matching == byInteger {
		b.integers, b.byInteger = make([]int64, 0, len(ids)), make(map[int64]int, len(ids))
	} else {
		b.texts, b.byText = make([]string, 0, len(ids)), make(map[string]int, len(ids))
	}
	for i, id := range ids {
		if number, text, err := p.canonical(id); err == nil && p.matching == byInteger {
			b.previous[i] = addID(i, number, b.byInteger, &b.integers)
		} else if err == nil {
			b.previous[i] = addID(i, text, b.byText, &b.texts)
		}
	}
	return b
}

func addID[T comparable](i int, value T, last map[T]int, values *[]T) (previous int) {
	previous, seen := last[value]
	if !seen {
		previous, *values = noID, append(*values, value)
	}
	last[value] = i
	return previous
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

// lastIDOf returns the position of the last id that a row belongs to.
func (p *plan) lastIDOf(b *batch, wire [][]byte) (i int, found bool) {
	id := wire[0]
	switch {
	case p.matching == byNothing:
		return len(b.ids) - 1, true
	case p.matching == byPosition:
		if position := wire[len(wire)-1]; position != nil {
			return b.byText[b.texts[decodeInt(position)-1]], true
		}
		return 0, false
	case id == nil:
		return 0, false
	case p.matching == byInteger && p.formats[0] == pgtype.BinaryFormatCode:
		i, found = b.byInteger[decodeInt(id)]
		return i, found
	}
	if i, found = b.byText[string(id)]; found {
		return i, true
	}
	number, text, err := p.canonical(string(id))
	if p.matching == byInteger {
		i, found = b.byInteger[number]
	} else {
		i, found = b.byText[text]
	}
	return i, found && err == nil
}
