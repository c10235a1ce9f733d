package format

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strconv"

	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// SameData reports whether a and b are the same JSON value, whatever the order of
// keys, the spacing, the escapes and the notation of numbers. A field that is
// left out equals null, and trailing zeros in the fraction of an ISO time do not
// count, since writers differ in both. Anything but JSON is compared as bytes.
func SameData(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	if differInOneField(a, b) || rawjson.Check(a) != nil || rawjson.Check(b) != nil {
		return false
	}
	x, _ := appendCanonical(nil, a, rawjson.SkipSpace(a, 0))
	y, _ := appendCanonical(nil, b, rawjson.SkipSpace(b, 0))
	return bytes.Equal(x, y)
}

// differInOneField is the quick answer for a row that has changed: two objects are
// the same bytes up to a field, which holds two strings or numbers that differ.
func differInOneField(a, b []byte) (differ bool) {
	if rawjson.At(a, 0) != '{' {
		return false
	}
	alike := 0
	rawjson.EachMember(a, 0, 0, func(_ []byte, start int) int {
		end := rawjson.SkipValue(a, start, 0)
		if end < 0 || !bytes.HasPrefix(b[alike:], a[alike:start]) {
			return -1
		}
		if bytes.HasPrefix(b[start:], a[start:end]) && !rawjson.IsDigit(rawjson.At(b, end)) {
			alike = end
			return end
		}
		if other := rawjson.SkipValue(b, start, 0); other >= 0 && a[start] == '"' && b[start] == '"' {
			differ = !bytes.Equal(canonicalText(a[start:end]), canonicalText(b[start:other]))
		} else if other >= 0 && rawjson.IsNumber(a[start:]) && rawjson.IsNumber(b[start:]) {
			differ = !bytes.Equal(appendCanonicalNumber(nil, a[start:end]), appendCanonicalNumber(nil, b[start:other]))
		}
		return -1
	})
	return differ
}

func canonicalText(quoted []byte) []byte { return timelayout.TrimFraction(rawjson.Unquote(quoted)) }

// appendCanonical writes one form for all ways to write the valid JSON at b[start].
func appendCanonical(dst, b []byte, start int) (out []byte, end int) {
	switch b[start] {
	case '{':
		return appendCanonicalObject(dst, b, start)
	case '[':
		dst = append(dst, '[')
		end = rawjson.EachMember(b, start, 0, func(_ []byte, start int) (end int) {
			dst, end = appendCanonical(dst, b, start)
			dst = append(dst, ',')
			return end
		})
		return append(dst, ']'), end
	}
	end = rawjson.SkipValue(b, start, 0)
	switch value := b[start:end]; {
	case value[0] == '"':
		return rawjson.AppendQuoted(dst, canonicalText(value)), end
	case rawjson.IsNumber(value):
		return appendCanonicalNumber(dst, value), end
	default:
		return append(dst, value...), end
	}
}

// appendCanonicalObject writes a digest, so that sorting never copies a value
// once for each object around it. Repeated keys all count, in their order.
func appendCanonicalObject(dst, b []byte, start int) (out []byte, end int) {
	type member struct {
		key      []byte
		from, to int
	}
	var members []member
	base := len(dst)
	end = rawjson.EachMember(b, start, 0, func(key []byte, start int) (end int) {
		from := len(dst)
		key = rawjson.Unquote(key)
		dst, end = appendCanonical(rawjson.AppendQuoted(dst, key), b, start)
		members = append(members, member{key, from, len(dst)})
		return end
	})
	slices.SortStableFunc(members, func(x, y member) int { return bytes.Compare(x.key, y.key) })
	digest := sha256.New()
	for i, m := range members {
		repeated := i > 0 && bytes.Equal(m.key, members[i-1].key) || i+1 < len(members) && bytes.Equal(m.key, members[i+1].key)
		if text := dst[m.from:m.to]; repeated || !bytes.HasSuffix(text, []byte(`"null`)) {
			digest.Write(text)
		}
	}
	return append(digest.Sum(append(dst[:base], '{')), '}'), end
}

// appendCanonicalNumber writes the significant digits and a power of ten.
func appendCanonicalNumber(dst, number []byte) []byte {
	mantissa, exponent := number, int64(0)
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(number[e+1:]), 10, 32); err != nil {
			return append(append(dst, '~'), number...)
		}
		mantissa = number[:e]
	}
	mantissa, negative := bytes.CutPrefix(mantissa, []byte("-"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	var buffer [32]byte
	digits := bytes.TrimLeft(append(append(buffer[:0], whole...), fraction...), "0")
	significant := bytes.TrimRight(digits, "0")
	if len(significant) == 0 {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	if exponent == 0 {
		return append(dst, significant...)
	}
	return strconv.AppendInt(append(append(dst, significant...), 'e'), exponent, 10)
}
