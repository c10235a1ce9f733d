package format

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

func (e *RowEncoder) appendCell(dst []byte, kind Kind, cell *Cell) []byte {
	keyv := e.format.data.keyv
	switch kind {
	case KindInt:
		return strconv.AppendInt(dst, cell.Int, 10)
	case KindBool:
		return strconv.AppendBool(dst, cell.Int != 0)
	case KindFloat, KindDecimal:
		if rawjson.IsDigit(rawjson.At(cell.Text, len(cell.Text)-1)) {
			return append(dst, cell.Text...)
		}
		return rawjson.AppendQuoted(dst, cell.Text) // NaN or an infinity
	case KindBytes:
		if keyv {
			return append(base64.StdEncoding.AppendEncode(append(dst, `":base64:`...), cell.Text), '"')
		}
		return append(hex.AppendEncode(append(dst, `"\\x`...), cell.Text), '"')
	case KindJSON:
		return e.appendJSON(dst, cell.Text)
	case KindTimestamp, KindTimestampTZ:
		return e.format.data.times.AppendTimestamp(dst, cell.Int, kind == KindTimestampTZ)
	default:
		dst = append(dst, '"')
		if keyv && rawjson.At(cell.Text, 0) == ':' {
			dst = append(dst, ':')
		}
		return append(rawjson.AppendEscaped(dst, cell.Text), '"')
	}
}

func (e *RowEncoder) appendJSON(dst, text []byte) []byte {
	if !e.single {
		return e.appendJSONText(dst, text)
	}
	text = rawjson.TrimSpace(text)
	if e.class == "" || rawjson.At(text, 0) != '[' {
		return e.appendClassed(dst, text)
	}
	dst = append(dst, '[')
	separator := ""
	rawjson.EachValue(text, func(_, element []byte) {
		dst, separator = e.appendClassed(append(dst, separator...), element), ","
	})
	return append(dst, ']')
}

// appendClassed adds the class to an object that stands for a row.
func (e *RowEncoder) appendClassed(dst, text []byte) []byte {
	if e.class == "" || rawjson.At(text, 0) != '{' {
		return e.appendJSONText(dst, text)
	}
	dst = append(append(dst, '{'), e.class...)
	if rawjson.At(text, rawjson.SkipSpace(text, 1)) != '}' {
		dst = append(dst, ',')
	}
	return e.appendJSONText(dst, text[1:])
}

// appendJSONText copies JSON. keyv drops the colon that a string starts with, so
// there it is doubled.
func (e *RowEncoder) appendJSONText(dst, text []byte) []byte {
	for e.format.data.keyv {
		start := bytes.IndexByte(text, '"')
		end := rawjson.SkipString(text, start)
		if end < 0 {
			break
		}
		dst = append(dst, text[:start+1]...)
		content := text[start+1 : end]
		isKey := rawjson.At(text, rawjson.SkipSpace(text, end)) == ':'
		if !isKey && (content[0] == ':' || rawjson.HasPrefix(content, `\u003a`) || rawjson.HasPrefix(content, `\u003A`)) {
			dst = append(dst, ':')
		}
		dst, text = append(dst, content...), text[end:]
	}
	return append(dst, text...)
}
