package follow

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/connect/sqlstate"
	"github.com/preheatd/preheatd/internal/policy"
)

// idType is the type of a followed column, under any domain.
type idType struct {
	Type                    string // as SQL spells it
	Textual, Enum, Caseless bool
}

// fold gives equal values one spelling.
type fold func(text string) (value string, valid bool)

// fold returns how the type's values are compared, and whether Postgres must
// first write a registered id as it writes the column.
func (t idType) fold() (f fold, needsServer bool) {
	switch t.Type {
	case "smallint", "integer", "bigint":
		return foldInteger, false
	case "uuid":
		return foldUUID, false
	case "numeric":
		return foldNumeric, true
	}
	return func(text string) (string, bool) {
		if t.Type == "bpchar" {
			text = strings.TrimRight(text, " ")
		}
		if t.Caseless {
			text = strings.ToLower(text)
		}
		return text, true
	}, !t.Textual
}

func foldInteger(text string) (string, bool) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return strconv.FormatInt(number, 10), err == nil
}

func foldUUID(text string) (string, bool) {
	parsed, err := uuid.Parse(text)
	return parsed.String(), err == nil
}

func foldNumeric(text string) (string, bool) {
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text, true
}

// index finds registered ids by value: row 7 is both 7 and 007.
type index struct {
	ids *hotkeys.IDSet
	// aliases has, by value, the ids that are spelled otherwise. Most lists have none.
	aliases map[string][]string
}

const (
	aliasBatch = 5000
	// mostRejected bounds the statements spent on finding the ids that Postgres cannot read.
	mostRejected = 1000
)

func newIndex(ctx context.Context, pool *pgxpool.Pool, ids *hotkeys.IDSet, columns []column) (*index, error) {
	x := &index{ids: ids, aliases: map[string][]string{}}
	done := map[idType]bool{}
	for _, c := range columns {
		if done[c.idType] {
			continue
		}
		done[c.idType] = true
		r := aliasFinder{index: x, pool: pool, idType: c.idType}
		for from := 0; from < ids.Len(); from += aliasBatch {
			if err := r.add(ctx, ids.Range(from, min(from+aliasBatch, ids.Len()))); err != nil {
				return nil, fmt.Errorf("read the ids as values of %s, which is %s: %w", c, c.Type, err)
			}
		}
		if r.valid == 0 && ids.Len() > 0 {
			return nil, notTheID(fmt.Errorf("no id of the list, such as %q, is a value of %s, which is %s", ids.At(0), c, c.Type))
		}
	}
	return x, nil
}

// aliasFinder adds the aliases of one type.
type aliasFinder struct {
	*index
	pool *pgxpool.Pool
	idType
	valid, rejected int
}

// add leaves out the ids that are no value of the type.
func (r *aliasFinder) add(ctx context.Context, ids []string) error {
	err := r.addAll(ctx, ids)
	if err == nil {
		return nil
	}
	_, err = policy.Isolate(ids, err, policy.Isolation[string]{
		Try:          func(part []string) error { return r.addAll(ctx, part) },
		MayBeOneItem: func(err error) bool { return isMalformed(err) && r.rejected <= mostRejected },
		MayProbe:     func(int) bool { return true }, // mostRejected bounds them
		Perm:         rand.Perm,
	})
	if isMalformed(err) {
		return notTheID(fmt.Errorf("more than %d are malformed: %w", mostRejected, err))
	}
	return err
}

func isMalformed(err error) bool { return pgerrcode.IsDataException(sqlstate.Of(err)) }

func (r *aliasFinder) addAll(ctx context.Context, ids []string) error {
	fold, needsServer := r.fold()
	texts := ids
	if needsServer {
		var err error
		texts, err = r.asPostgresWrites(ctx, ids)
		if isMalformed(err) && len(ids) == 1 {
			r.rejected++
		}
		if err != nil {
			return err
		}
	}
	for i, id := range ids {
		if value, valid := fold(texts[i]); valid {
			r.valid++
			if value != id && !slices.Contains(r.aliases[value], id) {
				r.aliases[value] = append(r.aliases[value], id)
			}
		}
	}
	return nil
}

func (r *aliasFinder) asPostgresWrites(ctx context.Context, ids []string) (texts []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = r.pool.QueryRow(ctx, `SELECT array_agg(format('%s', id::`+r.Type+`) ORDER BY n)
		FROM unnest($1::text[]) WITH ORDINALITY ids (id, n)`, ids).Scan(&texts)
	return texts, err
}

func (x *index) has(id string) bool {
	_, found := x.ids.Index(id)
	return found
}
