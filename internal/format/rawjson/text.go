package rawjson

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math/bits"
)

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

// AppendQuoted writes text as a JSON string with the escapes that Postgres uses.
func AppendQuoted(dst, text []byte) []byte {
	return append(AppendEscaped(append(dst, '"'), text), '"')
}

func AppendEscaped(dst, text []byte) []byte {
	for i := 0; ; {
		end := skipPlain(text, i)
		dst = append(dst, text[i:end]...)
		if end == len(text) {
			return dst
		}
		if c := text[end]; escaped[c] != 0 {
			dst = append(dst, '\\', escaped[c])
		} else {
			dst = hex.AppendEncode(append(dst, `\u00`...), text[end:end+1])
		}
		i = end + 1
	}
}

func Quote(text string) string { return string(AppendQuoted(nil, []byte(text))) }

// Unquote returns the text of a JSON string that the scanner has accepted. The
// result aliases quoted unless there are escapes.
func Unquote(quoted []byte) []byte {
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

// Embedded returns the JSON that the scanned string quoted holds as its text.
func Embedded(quoted []byte) ([]byte, error) {
	if At(quoted, 0) != '"' {
		return nil, ErrNotEmbedded
	}
	inner := TrimSpace(Unquote(quoted))
	return inner, Check(inner)
}

func HasPrefix(b []byte, prefix string) bool { return SkipLiteral(b, 0, prefix) >= 0 }
