package format

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
)

func (e *RowEncoder) appendCell(dst []byte, kind Kind, cell *Cell) []byte {
	keyv := e.format.data.keyv
	switch kind {
	case KindInt:
		return strconv.AppendInt(dst, cell.Int, 10)
	case KindBool:
		return strconv.AppendBool(dst, cell.Int != 0)
	case KindFloat, KindDecimal:
		if isDigit(at(cell.Text, len(cell.Text)-1)) {
			return append(dst, cell.Text...)
		}
		return appendQuoted(dst, cell.Text) // NaN or an infinity
	case KindBytes:
		if keyv {
			return append(base64.StdEncoding.AppendEncode(append(dst, `":base64:`...), cell.Text), '"')
		}
		return append(hex.AppendEncode(append(dst, `"\\x`...), cell.Text), '"')
	case KindJSON:
		return e.appendJSON(dst, cell.Text)
	case KindTimestamp, KindTimestampTZ:
		return e.format.appendTimestamp(dst, cell.Int, kind == KindTimestampTZ)
	default:
		dst = append(dst, '"')
		if keyv && at(cell.Text, 0) == ':' {
			dst = append(dst, ':')
		}
		return append(appendEscaped(dst, cell.Text), '"')
	}
}

func (f *Format) appendTimestamp(dst []byte, micros int64, withZone bool) []byte {
	s, t := f.data.times, floorTo(micros, 1000)/1000
	switch {
	case micros == math.MaxInt64:
		return append(dst, `"infinity"`...)
	case micros == math.MinInt64:
		return append(dst, `"-infinity"`...)
	case s.family == familyPostgres:
		return appendPostgresTime(dst, micros, withZone)
	case withZone:
		t = f.clock(s, t)
	case s.isLocal():
	case f.zone.known():
		t = f.zone.shiftNear(t).resolve(t)
	default: // which instant it means is unknown, and never guessed
		s = spelling{family: familyLocal, step: 1}
	}
	return s.append(dst, t, f.zone)
}

func (e *RowEncoder) appendJSON(dst, text []byte) []byte {
	if !e.single {
		return e.appendJSONText(dst, text)
	}
	text = trimSpace(text)
	if e.class == "" || at(text, 0) != '[' {
		return e.appendClassed(dst, text)
	}
	dst = append(dst, '[')
	separator := ""
	eachValue(text, func(_, element []byte) {
		dst, separator = e.appendClassed(append(dst, separator...), element), ","
	})
	return append(dst, ']')
}

// appendClassed adds the class to an object that stands for a row.
func (e *RowEncoder) appendClassed(dst, text []byte) []byte {
	if e.class == "" || at(text, 0) != '{' {
		return e.appendJSONText(dst, text)
	}
	dst = append(append(dst, '{'), e.class...)
	if at(text, skipSpace(text, 1)) != '}' {
		dst = append(dst, ',')
	}
	return e.appendJSONText(dst, text[1:])
}

// appendJSONText copies JSON. keyv drops the colon that a string starts with, so
// there it is doubled.
func (e *RowEncoder) appendJSONText(dst, text []byte) []byte {
	for e.format.data.keyv {
		start := bytes.IndexByte(text, '"')
		end := skipString(text, start)
		if end < 0 {
			break
		}
		dst = append(dst, text[:start+1]...)
		content := text[start+1 : end]
		isKey := at(text, skipSpace(text, end)) == ':'
		if !isKey && (content[0] == ':' || hasPrefix(content, `\u003a`) || hasPrefix(content, `\u003A`)) {
			dst = append(dst, ':')
		}
		dst, text = append(dst, content...), text[end:]
	}
	return append(dst, text...)
}
