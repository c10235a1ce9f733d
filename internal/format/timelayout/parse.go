package timelayout

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// Parse reads a scanned JSON value as a time, a wall time if the layout is
// local. It takes any number of fraction digits and rounds down.
func (l Layout) Parse(b []byte) (t int64, ok bool) {
	if l.Family == Array {
		return parseTimeArray(b)
	}
	if l.Family >= MillisText {
		if rawjson.At(b, 0) != '"' {
			return 0, false
		}
		b = rawjson.Unquote(b)
	}
	switch l.Family {
	case Millis, MillisText:
		// Ten digits are a count of seconds, and sixteen one of microseconds.
		t, ok = ParseMillis(b, 1)
		return t, ok && (t < 1e9 || t >= 1e10)
	case Seconds, SecondsText:
		return ParseMillis(b, 1000)
	case LocalSpace:
		return parseDateTime(b, ' ', false)
	default:
		return parseDateTime(b, 'T', !l.IsLocal())
	}
}

// ParseMillis reads a number of units, each so many milliseconds long.
func ParseMillis(b []byte, unit int64) (millis int64, ok bool) {
	const limit = 1e15
	if n, whole := ParseDigits(b); whole {
		return n * unit, n*unit < limit
	}
	if rawjson.SkipNumber(b, 0) != len(b) {
		return 0, false
	}
	number, err := strconv.ParseFloat(string(b), 64)
	number *= float64(unit)
	// The half microsecond makes up for .123 being stored as .12299….
	return int64(math.Floor(number + 0.0005)), err == nil && math.Abs(number) < limit
}

func ParseDigits(b []byte) (n int64, ok bool) {
	for _, c := range b {
		if !rawjson.IsDigit(c) {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(b) > 0 && len(b) <= 15
}

// parseDateTime completes text to RFC 3339 and leaves the rest to package time.
func parseDateTime(text []byte, separator byte, zoned bool) (t int64, ok bool) {
	const date, minutes = len("2006-01-02"), len("2006-01-02T15:04")
	var buffer [48]byte
	if len(text) < minutes || len(text) > 40 || text[date] != separator {
		return 0, false
	}
	full := append(buffer[:0], text[:minutes]...)
	full[date] = 'T'
	if rawjson.At(text, minutes) != ':' { // Java's toString leaves out zero seconds
		full = append(full, ":00"...)
	}
	full = append(full, text[minutes:]...)
	if n := len(full); !zoned {
		full = append(full, 'Z')
	} else if full[n-5] == '+' || full[n-5] == '-' { // +0800
		full = append(full[:n-2], ':', full[n-2], full[n-1])
	}
	var parsed time.Time
	err := parsed.UnmarshalText(full)
	return parsed.UnixMilli(), err == nil
}

func parseTimeArray(b []byte) (wall int64, ok bool) {
	if rawjson.At(b, 0) != '[' {
		return 0, false
	}
	var f [7]int
	count, digits := 0, true
	end := rawjson.EachValue(b, func(_, value []byte) {
		n, whole := ParseDigits(value)
		if digits = digits && whole && n < 1e9 && count < len(f); digits {
			f[count] = int(n)
			count++
		}
	})
	t := time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], f[6], time.UTC)
	// time.Date carries an overflow into the next field, which must not pass.
	year, month, day := t.Date()
	exact := year == f[0] && int(month) == f[1] && day == f[2] && f[4] < 60 && f[5] < 60
	return t.UnixMilli(), end >= 0 && digits && count >= 5 && exact && year <= 9999
}

// TrimFraction drops the trailing zeros from the fraction of an ISO time, and leaves other text as it is.
func TrimFraction(text []byte) []byte {
	const dot = len("2006-01-02T15:04:05")
	if rawjson.At(text, dot) != '.' || text[10] != 'T' && text[10] != ' ' {
		return text
	}
	end := rawjson.SkipDigits(text, dot+1)
	if _, isTime := parseDateTime(text, text[10], end != len(text)); !isTime || end < 0 {
		return text
	}
	fraction := bytes.TrimSuffix(bytes.TrimRight(text[dot:end], "0"), []byte("."))
	return slices.Concat(text[:dot], fraction, text[end:])
}
