package source

import (
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/preheatd/preheatd/envelope"
)

// nativeColumns are the types that Go turns into JSON. That costs a fraction of
// row_to_json, and not on the database. Postgres's to_json does all the others.
var nativeColumns = map[uint32]envelope.Column{
	pgtype.Int2OID:        {Kind: envelope.KindInt, Bits: 16},
	pgtype.Int4OID:        {Kind: envelope.KindInt, Bits: 32},
	pgtype.Int8OID:        {Kind: envelope.KindInt, Bits: 64},
	pgtype.BoolOID:        {Kind: envelope.KindBool},
	pgtype.Float4OID:      {Kind: envelope.KindFloat},
	pgtype.Float8OID:      {Kind: envelope.KindFloat},
	pgtype.NumericOID:     {Kind: envelope.KindDecimal},
	pgtype.TextOID:        {Kind: envelope.KindText},
	pgtype.VarcharOID:     {Kind: envelope.KindText},
	pgtype.BPCharOID:      {Kind: envelope.KindText},
	pgtype.NameOID:        {Kind: envelope.KindText},
	pgtype.UUIDOID:        {Kind: envelope.KindText},
	pgtype.ByteaOID:       {Kind: envelope.KindBytes},
	pgtype.JSONOID:        {Kind: envelope.KindJSON},
	pgtype.JSONBOID:       {Kind: envelope.KindJSON},
	pgtype.TimestampOID:   {Kind: envelope.KindTimestamp},
	pgtype.TimestamptzOID: {Kind: envelope.KindTimestampTZ},
}

// wireFormat is binary wherever the text would depend on a setting, or need parsing.
func wireFormat(kind envelope.Kind) int16 {
	switch kind {
	case envelope.KindInt, envelope.KindBool, envelope.KindBytes, envelope.KindTimestamp, envelope.KindTimestampTZ:
		return pgtype.BinaryFormatCode
	default:
		return pgtype.TextFormatCode
	}
}

// postgresEpoch is 2000-01-01 in microseconds since 1970.
const postgresEpoch = 946_684_800_000_000

func decodeCell(kind envelope.Kind, wire []byte) envelope.Cell {
	if wire == nil {
		return envelope.Cell{Null: true}
	}
	switch kind {
	case envelope.KindInt, envelope.KindBool:
		return envelope.Cell{Int: decodeInt(wire)}
	case envelope.KindTimestamp, envelope.KindTimestampTZ:
		micros := decodeInt(wire)
		if micros != math.MinInt64 { // -infinity
			micros = min(micros, math.MaxInt64-postgresEpoch) + postgresEpoch
		}
		return envelope.Cell{Int: micros}
	default:
		return envelope.Cell{Text: wire}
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
