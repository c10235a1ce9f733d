package postgres

import (
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/preheatd/preheatd/internal/format"
)

// nativeKinds are the types that Go turns into JSON. That costs a fraction of
// row_to_json, and not on the database. Postgres's to_json does all the others.
var nativeKinds = map[uint32]format.Kind{
	pgtype.Int2OID:        format.KindInt,
	pgtype.Int4OID:        format.KindInt,
	pgtype.Int8OID:        format.KindInt,
	pgtype.BoolOID:        format.KindBool,
	pgtype.Float4OID:      format.KindFloat,
	pgtype.Float8OID:      format.KindFloat,
	pgtype.NumericOID:     format.KindDecimal,
	pgtype.TextOID:        format.KindText,
	pgtype.VarcharOID:     format.KindText,
	pgtype.BPCharOID:      format.KindText,
	pgtype.NameOID:        format.KindText,
	pgtype.UUIDOID:        format.KindText,
	pgtype.ByteaOID:       format.KindBytes,
	pgtype.JSONOID:        format.KindJSON,
	pgtype.JSONBOID:       format.KindJSON,
	pgtype.TimestampOID:   format.KindTimestamp,
	pgtype.TimestamptzOID: format.KindTimestampTZ,
}

// wireFormat is binary wherever the text would depend on a setting, or need parsing.
func wireFormat(kind format.Kind) int16 {
	switch kind {
	case format.KindInt, format.KindBool, format.KindBytes, format.KindTimestamp, format.KindTimestampTZ:
		return pgtype.BinaryFormatCode
	default:
		return pgtype.TextFormatCode
	}
}

// postgresEpoch is 2000-01-01 in microseconds since 1970.
const postgresEpoch = 946_684_800_000_000

func decodeCell(kind format.Kind, wire []byte) format.Cell {
	if wire == nil {
		return format.Cell{Null: true}
	}
	switch kind {
	case format.KindInt, format.KindBool:
		return format.Cell{Int: decodeInt(wire)}
	case format.KindTimestamp, format.KindTimestampTZ:
		micros := decodeInt(wire)
		if micros != math.MinInt64 { // -infinity
			micros = min(micros, math.MaxInt64-postgresEpoch) + postgresEpoch
		}
		return format.Cell{Int: micros}
	default:
		return format.Cell{Text: wire}
	}
}

func decodeInt(wire []byte) int64 {
	switch len(wire) {
	case 8:
		return int64(binary.BigEndian.Uint64(wire))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(wire)))
	case 2:
		return int64(int16(binary.BigEndian.Uint16(wire)))
	default:
		return int64(wire[0])
	}
}
