package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// matching is how a row finds the ids that asked for it. Ids match by value:
// 007 finds row 7, and keeps its own key.
type matching uint8

const (
	byNothing matching = iota // a single key: any row is its row
	byInteger                 // Go compares this and the next two
	byUUID
	byText
	byPosition // Postgres compares, and returns the id's position
)

var (
	arrayMatching = map[uint32]matching{
		pgtype.Int2ArrayOID: byInteger, pgtype.Int4ArrayOID: byInteger, pgtype.Int8ArrayOID: byInteger,
		pgtype.UUIDArrayOID: byUUID, pgtype.TextArrayOID: byText, pgtype.VarcharArrayOID: byText,
	}
	columnMatching = map[uint32]matching{
		pgtype.Int2OID: byInteger, pgtype.Int4OID: byInteger, pgtype.Int8OID: byInteger,
		pgtype.UUIDOID: byUUID, pgtype.TextOID: byText, pgtype.VarcharOID: byText,
	}
	narrowIntegers = map[uint32]int{pgtype.Int2ArrayOID: 16, pgtype.Int4ArrayOID: 32}
)

func chooseMatching(arrayOID, columnOID uint32) matching {
	array, column := arrayMatching[arrayOID], columnMatching[columnOID]
	switch {
	case array == byNothing || column == byNothing:
		return byPosition
	case array == column || column == byText:
		return array
	case array == byText:
		return column
	default:
		return byPosition
	}
}

func (q *Query) planIDs(ctx context.Context, p *plan, query selection) error {
	paramOIDs := query.paramOIDs
	switch {
	case q.single && len(paramOIDs) == 0:
		return nil
	case q.single:
		return invalid("key_pattern has no *, so there are no ids, and the query must not use $1")
	case len(paramOIDs) != 1:
		return invalid("it must take one parameter, the array of ids, as in WHERE id = ANY($1)")
	}
	p.paramOID = paramOIDs[0]
	p.matching = chooseMatching(p.paramOID, p.fields[0].DataTypeOID)
	p.idBits = cmp.Or(narrowIntegers[p.paramOID], 64)
	if p.matching == byInteger && arrayMatching[p.paramOID] == byInteger {
		p.paramFormat = pgtype.BinaryFormatCode
	}
	if p.matching == byText {
		loose, err := q.collatesLoosely(ctx, query)
		if loose {
			p.matching = byPosition
		}
		return err
	}
	if arrayMatching[p.paramOID] != byNothing {
		return nil
	}
	return q.db.withConn(ctx, &q.speed, func(ctx context.Context, conn *pgx.Conn) error {
		var isArray bool
		err := conn.QueryRow(ctx, "SELECT typcategory = 'A' FROM pg_catalog.pg_type WHERE oid = $1", p.paramOID).Scan(&isArray)
		if err == nil && !isArray {
			return invalid("$1 is an array of ids: write id = ANY($1), not id = $1 or id IN ($1)")
		}
		return err
	})
}

// collatesLoosely reports whether the id column takes different texts for equal,
// as a case-insensitive collation does. The query is not run.
func (q *Query) collatesLoosely(ctx context.Context, query selection) (loose bool, err error) {
	stmt := statement{
		sql: `SELECT FROM pg_catalog.pg_collation WHERE NOT collisdeterministic AND oid::regcollation::text =
			(SELECT pg_catalog.pg_collation_for(q.id) FROM (SELECT) one LEFT JOIN ` + query.firstColumnAs("id") + ` ON false)`,
		speed: &q.speed, paramOIDs: query.paramOIDs,
	}
	err = q.db.run(ctx, stmt, func(result *pgconn.ResultReader) error {
		loose = result.NextRow()
		return nil
	})
	return loose, err
}
