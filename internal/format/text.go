package format

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/bits"
)

const hexDigits = "0123456789abcdef"

var (
	unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
	escaped   = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
)

// specials sets the top bit of the first of eight bytes that is a quote, a
// backslash or a control character. Flipping bit 1 moves the quote to 0x20, next
// to the control characters, so one subtraction borrows for all of those.
func specials(b []byte) uint64 {
	const each = 0x0101010101010101
	w := binary.LittleEndian.Uint64(b)
	return (((w ^ each*0x02) - each*0x21) | ((w ^ each*'\\') - each)) &^ w & (each * 0x80)
}

// skipPlain returns the offset of the next byte that a JSON string must escape.
func skipPlain(b []byte, i int) int {
	for wide := i + 32; i+8 <= len(b); {
		if found := specials(b[i : i+8]); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
		// Most strings end within a few words; only the others gain from strides.
		if i += 8; i == wide {
			i = skipPlainStrides(b, i)
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

func skipPlainStrides(b []byte, i int) int {
	rest := b[i:]
	for len(rest) > 32 && specials(rest)|specials(rest[8:])|specials(rest[16:])|specials(rest[24:]) == 0 {
		rest = rest[32:]
	}
	return len(b) - len(rest)
}

// appendQuoted writes text as a JSON string with the escapes that Postgres uses.
func appendQuoted(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text), '"')
}

func appendEscaped(dst, text []byte) []byte {
	for i := 0; ; {
		end := skipPlain(text, i)
		dst = append(dst, text[i:end]...)
		if end == len(text) {
			return dst
		}
		if c := text[end]; escaped[c] != 0 {
			dst = append(dst, '\\', escaped[c])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
		i = end + 1
	}
}

func quote(text string) string { return string(appendQuoted(nil, []byte(text))) }

// unquote returns the text of a JSON string that the scanner has accepted. The
// result aliases quoted unless there are escapes.
func unquote(quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(rest, '\\') < 0 {
		return rest
	}
	text := make([]byte, 0, len(rest))
	for {
		end := skipPlain(rest, 0)
		text = append(text, rest[:end]...)
		if end == len(rest) {
			return text
		}
		if rest[end+1] == 'u' {
			var decoded string
			_ = json.Unmarshal(quoted, &decoded) // cannot fail on an accepted string
			return []byte(decoded)
		}
		text = append(text, unescaped[rest[end+1]])
		rest = rest[end+2:]
	}
}

// embeddedJSON returns the JSON that the scanned string quoted holds as its text.
func embeddedJSON(quoted []byte) ([]byte, error) {
	if at(quoted, 0) != '"' {
		return nil, errNotEmbedded
	}
	inner := trimSpace(unquote(quoted))
	return inner, checkJSON(inner)
}

func hasPrefix(b []byte, prefix string) bool { return skipLiteral(b, 0, prefix) >= 0 }
