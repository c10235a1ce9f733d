package format

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
)

// The scanner validates JSON in place, which encoding/json cannot do within the
// time that a refresh has for a key. Each function takes the offset at which a
// token starts and returns the offset after it, or one of these.
const (
	badSyntax = -1
	tooDeep   = -2
	rejected  = -3 // the caller's visitor gave up, and knows why
)

var (
	errNotJSON  = errors.New("the value is not JSON, or is cut short")
	errBinary   = errors.New("the value is binary, or text that is not UTF-8")
	errTooDeep  = fmt.Errorf("the value nests deeper than the limit of %d levels", MaxDepth)
	errTooLarge = fmt.Errorf("the value is larger than the limit of %d MiB", MaxValueBytes>>20)
)

func scanError(code int) error {
	if code == tooDeep {
		return errTooDeep
	}
	return errNotJSON
}

// checkJSON accepts exactly one JSON value, with any space around it.
func checkJSON(b []byte) error {
	if !utf8.Valid(b) {
		return errBinary
	}
	end := skipValue(b, skipSpace(b, 0), 0)
	if end < 0 || skipSpace(b, end) != len(b) {
		return scanError(end)
	}
	return nil
}

// at returns b[i], or 0, which starts no token, outside b.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }
func isDigit(c byte) bool { return c-'0' <= 9 }

func skipSpace(b []byte, i int) int {
	for i < len(b) && isSpace(b[i]) {
		i++
	}
	return i
}

func trimSpace(b []byte) []byte {
	if len(b) > 0 && b[0] > ' ' && b[len(b)-1] > ' ' {
		return b
	}
	return bytes.Trim(b, " \n\t\r")
}

func skipLiteral(b []byte, i int, literal string) int {
	if end := i + len(literal); end <= len(b) && string(b[i:end]) == literal {
		return end
	}
	return badSyntax
}

func skipValue(b []byte, i, depth int) int {
	switch at(b, i) {
	case '"':
		return skipString(b, i)
	case '{', '[':
		return eachMember(b, i, depth, nil)
	case 't':
		return skipLiteral(b, i, "true")
	case 'f':
		return skipLiteral(b, i, "false")
	case 'n':
		return skipLiteral(b, i, "null")
	}
	return skipNumber(b, i)
}

// eachMember walks the object or array at b[i]. visit gets each member's quoted
// key (nil in an array) and the offset of its value, and returns the offset
// after that value. A nil visit only validates.
func eachMember(b []byte, i, depth int, visit func(key []byte, start int) int) int {
	if depth >= MaxDepth {
		return tooDeep
	}
	closer := b[i] + 2 // '{'+2 is '}', and '['+2 is ']'
	if i = skipSpace(b, i+1); at(b, i) == closer {
		return i + 1
	}
	for {
		var key []byte
		if closer == '}' {
			end := skipString(b, i)
			if end < 0 {
				return end
			}
			key = b[i:end]
			if i = skipSpace(b, end); at(b, i) != ':' {
				return badSyntax
			}
			i = skipSpace(b, i+1)
		}
		if visit == nil {
			i = skipValue(b, i, depth+1)
		} else {
			i = visit(key, i)
		}
		if i < 0 {
			return i
		}
		switch i = skipSpace(b, i); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case closer:
			return i + 1
		default:
			return badSyntax
		}
	}
}

// eachValue calls visit with every member of the object or array b.
func eachValue(b []byte, visit func(key, value []byte)) int {
	return eachMember(b, 0, 0, func(key []byte, start int) int {
		end := skipValue(b, start, 0)
		if end >= 0 {
			visit(key, b[start:end])
		}
		return end
	})
}

func skipString(b []byte, i int) int {
	if at(b, i) != '"' {
		return badSyntax
	}
	for i++; ; {
		switch i = skipPlain(b, i); at(b, i) {
		case '"':
			return i + 1
		case '\\':
			if i = skipEscape(b, i); i < 0 {
				return i
			}
		default:
			return badSyntax
		}
	}
}

func skipEscape(b []byte, i int) int {
	c := at(b, i+1)
	if unescaped[c] != 0 {
		return i + 2
	}
	if c != 'u' {
		return badSyntax
	}
	for j := i + 2; j < i+6; j++ {
		if c := at(b, j); !isDigit(c) && (c|0x20)-'a' > 5 {
			return badSyntax
		}
	}
	return i + 6
}

func skipNumber(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else {
		i = skipDigits(b, i)
	}
	if at(b, i) == '.' {
		i = skipDigits(b, i+1)
	}
	if at(b, i)|0x20 == 'e' {
		if i++; at(b, i) == '+' || at(b, i) == '-' {
			i++
		}
		i = skipDigits(b, i)
	}
	return i
}

func skipDigits(b []byte, start int) int {
	i := start
	for isDigit(at(b, i)) {
		i++
	}
	if i == start {
		return badSyntax
	}
	return i
}

func isContainer(b []byte) bool { return at(b, 0) == '{' || at(b, 0) == '[' }
func isNumber(b []byte) bool    { return isDigit(at(b, 0)) || at(b, 0) == '-' }
func isNull(b []byte) bool      { return len(b) == 0 || string(b) == "null" }

func mayNestTooDeep(b []byte) bool {
	return len(b) > 2*MaxDepth && bytes.Count(b, []byte("["))+bytes.Count(b, []byte("{")) > MaxDepth
}
