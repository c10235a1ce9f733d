package postgres

import (
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/preheatd/preheatd/internal/format"
)

// nativeColumns are the types that Go turns into JSON. That costs a fraction of
// row_to_json, and not on the database. Postgres's to_json does all the others.
var nativeColumns = map[uint32]format.Column{
	pgtype.Int2OID:        {Kind: format.KindInt, Bits: 16},
	pgtype.Int4OID:        {Kind: format.KindInt, Bits: 32},
	pgtype.Int8OID:        {Kind: format.KindInt, Bits: 64},
	pgtype.BoolOID:        {Kind: format.KindBool},
	pgtype.Float4OID:      {Kind: format.KindFloat},
	pgtype.Float8OID:      {Kind: format.KindFloat},
	pgtype.NumericOID:     {Kind: format.KindDecimal},
	pgtype.TextOID:        {Kind: format.KindText},
	pgtype.VarcharOID:     {Kind: format.KindText},
	pgtype.BPCharOID:      {Kind: format.KindText},
	pgtype.NameOID:        {Kind: format.KindText},
	pgtype.UUIDOID:        {Kind: format.KindText},
	pgtype.ByteaOID:       {Kind: format.KindBytes},
	pgtype.JSONOID:        {Kind: format.KindJSON},
	pgtype.JSONBOID:       {Kind: format.KindJSON},
	pgtype.TimestampOID:   {Kind: format.KindTimestamp},
	pgtype.TimestamptzOID: {Kind: format.KindTimestampTZ},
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
