// Package rawjson validates, walks and quotes JSON in place, without decoding it.
//
// It is written by hand for its speed on long strings. With jsontext in its place, a
// refresh of 64 KiB of text costs up to 45% more CPU, the servers' included.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
)

// MaxDepth is how many arrays and objects may nest within a value.
const MaxDepth = 1000

// Each Skip function takes the offset at which a token starts, and returns the
// offset after it or one of these.
const (
	badSyntax = -1
	tooDeep   = -2
	Rejected  = -3 // the caller's visitor gave up, and knows why
)

// The reasons for which a value is not taken as JSON.
var (
	ErrSyntax      = errors.New("the value is not JSON, or is cut short")
	ErrBinary      = errors.New("the value is binary, or text that is not UTF-8")
	ErrTooDeep     = fmt.Errorf("the value nests deeper than the limit of %d levels", MaxDepth)
	ErrNotEmbedded = errors.New("the value is not JSON held in a string, as the format's is")
)

// Check accepts exactly one JSON value, with any space around it.
func Check(b []byte) error {
	if !utf8.Valid(b) {
		return ErrBinary
	}
	return CheckEnd(b, SkipValue(b, SkipSpace(b, 0), 0))
}

// CheckEnd turns what a Skip function returned into an error, unless only space follows.
func CheckEnd(b []byte, end int) error {
	switch {
	case end == tooDeep:
		return ErrTooDeep
	case end < 0 || SkipSpace(b, end) != len(b):
		return ErrSyntax
	}
	return nil
}

// At returns b[i], or 0, which starts no token, outside b.
func At(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func IsSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }
func IsDigit(c byte) bool { return c-'0' <= 9 }

func SkipSpace(b []byte, i int) int {
	for i < len(b) && IsSpace(b[i]) {
		i++
	}
	return i
}

func TrimSpace(b []byte) []byte {
	if len(b) > 0 && b[0] > ' ' && b[len(b)-1] > ' ' {
		return b
	}
	return bytes.Trim(b, " \n\t\r")
}

func SkipLiteral(b []byte, i int, literal string) int {
	if end := i + len(literal); end <= len(b) && string(b[i:end]) == literal {
		return end
	}
	return badSyntax
}

func SkipValue(b []byte, i, depth int) int {
	switch At(b, i) {
	case '"':
		return SkipString(b, i)
	case '{', '[':
		return EachMember(b, i, depth, nil)
	case 't':
		return SkipLiteral(b, i, "true")
	case 'f':
		return SkipLiteral(b, i, "false")
	case 'n':
		return SkipLiteral(b, i, "null")
	}
	return SkipNumber(b, i)
}

// EachMember walks the object or array at b[i]. visit gets each member's quoted
// key (nil in an array) and the offset of its value, and returns the offset
// after that value. A nil visit only validates.
func EachMember(b []byte, i, depth int, visit func(key []byte, start int) int) int {
	if depth >= MaxDepth {
		return tooDeep
	}
	closer := b[i] + 2 // '{'+2 is '}', and '['+2 is ']'
	if i = SkipSpace(b, i+1); At(b, i) == closer {
		return i + 1
	}
	for {
		var key []byte
		if closer == '}' {
			end := SkipString(b, i)
			if end < 0 {
				return end
			}
			key = b[i:end]
			if i = SkipSpace(b, end); At(b, i) != ':' {
				return badSyntax
			}
			i = SkipSpace(b, i+1)
		}
		if visit == nil {
			i = SkipValue(b, i, depth+1)
		} else {
			i = visit(key, i)
		}
		if i < 0 {
			return i
		}
		switch i = SkipSpace(b, i); At(b, i) {
		case ',':
			i = SkipSpace(b, i+1)
		case closer:
			return i + 1
		default:
			return badSyntax
		}
	}
}

// EachValue calls visit with every member of the object or array b.
func EachValue(b []byte, visit func(key, value []byte)) int {
	return EachMember(b, 0, 0, func(key []byte, start int) int {
		end := SkipValue(b, start, 0)
		if end >= 0 {
			visit(key, b[start:end])
		}
		return end
	})
}

func SkipString(b []byte, i int) int {
	if At(b, i) != '"' {
		return badSyntax
	}
	for i++; ; {
		switch i = skipPlain(b, i); At(b, i) {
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
	c := At(b, i+1)
	if unescaped[c] != 0 {
		return i + 2
	}
	if c != 'u' {
		return badSyntax
	}
	for j := i + 2; j < i+6; j++ {
		if c := At(b, j); !IsDigit(c) && (c|0x20)-'a' > 5 {
			return badSyntax
		}
	}
	return i + 6
}

func SkipNumber(b []byte, i int) int {
	if At(b, i) == '-' {
		i++
	}
	if At(b, i) == '0' {
		i++
	} else {
		i = SkipDigits(b, i)
	}
	if At(b, i) == '.' {
		i = SkipDigits(b, i+1)
	}
	if At(b, i)|0x20 == 'e' {
		if i++; At(b, i) == '+' || At(b, i) == '-' {
			i++
		}
		i = SkipDigits(b, i)
	}
	return i
}

func SkipDigits(b []byte, start int) int {
	i := start
	for IsDigit(At(b, i)) {
		i++
	}
	if i == start {
		return badSyntax
	}
	return i
}

func IsContainer(b []byte) bool { return At(b, 0) == '{' || At(b, 0) == '[' }
func IsNumber(b []byte) bool    { return IsDigit(At(b, 0)) || At(b, 0) == '-' }
func IsNull(b []byte) bool      { return len(b) == 0 || string(b) == "null" }

func MayNestTooDeep(b []byte) bool {
	return len(b) > 2*MaxDepth && bytes.Count(b, []byte("["))+bytes.Count(b, []byte("{")) > MaxDepth
}
