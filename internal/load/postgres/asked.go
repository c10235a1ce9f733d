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

// asked is the distinct, well-formed ids of one statement.
type asked struct {
	integers  []int64
	texts     []string
	byInteger map[int64]int
	byText    map[string]int
	// slots gives, for each id, the position of its value among the distinct ones.
	slots []int
}

const noSlot = -1

// ask parses the ids. A malformed one gets its error here, and never reaches
// Postgres, where it would fail the whole statement.
func (p *plan) ask(ids []string, rows []Row) *asked {
	a := &asked{slots: make([]int, len(ids))}
	if p.matching == byInteger {
		a.integers, a.byInteger = make([]int64, 0, len(ids)), make(map[int64]int, len(ids))
	} else {
		a.texts, a.byText = make([]string, 0, len(ids)), make(map[string]int, len(ids))
	}
	for i, id := range ids {
		number, text, err := p.canonical(id)
		switch {
		case err != nil:
			a.slots[i], rows[i].Err = noSlot, err
		case p.matching == byInteger:
			a.slots[i] = slotFor(number, a.byInteger, &a.integers)
		default:
			a.slots[i] = slotFor(text, a.byText, &a.texts)
		}
	}
	return a
}

func slotFor[T comparable](value T, slots map[T]int, values *[]T) int {
	slot, seen := slots[value]
	if !seen {
		slot = len(*values)
		slots[value], *values = slot, append(*values, value)
	}
	return slot
}

func (a *asked) count() int { return len(a.integers) + len(a.texts) }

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
func (p *plan) bind(conn *pgx.Conn, a *asked) (param []byte, err error) {
	switch {
	case p.paramFormat == pgtype.BinaryFormatCode:
		return conn.TypeMap().Encode(p.paramOID, p.paramFormat, a.integers, nil)
	case p.matching == byInteger:
		return conn.TypeMap().Encode(pgtype.Int8ArrayOID, p.paramFormat, a.integers, nil)
	default:
		// An array literal, which Postgres reads as whatever type $1 has.
		return conn.TypeMap().Encode(pgtype.TextArrayOID, p.paramFormat, a.texts, nil)
	}
}

// slotOf returns the slot that a row belongs to.
func (p *plan) slotOf(a *asked, wire [][]byte) (slot int, found bool) {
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
		slot, found = a.byInteger[decodeInt(id)]
		return slot, found
	}
	if slot, found = a.byText[string(id)]; found {
		return slot, true
	}
	number, text, err := p.canonical(string(id))
	if p.matching == byInteger {
		slot, found = a.byInteger[number]
	} else {
		slot, found = a.byText[text]
	}
	return slot, found && err == nil
}
