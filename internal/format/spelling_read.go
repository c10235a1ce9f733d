package format

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// parse reads a scanned JSON value as a time, a wall time if the spelling is
// local. It takes any number of fraction digits and rounds down.
func (s spelling) parse(b []byte) (t int64, ok bool) {
	if s.family == familyArray {
		return parseTimeArray(b)
	}
	if s.family >= familyMillisText {
		if at(b, 0) != '"' {
			return 0, false
		}
		b = unquote(b)
	}
	switch s.family {
	case familyMillis, familyMillisText:
		// Ten digits are a count of seconds, and sixteen one of microseconds.
		t, ok = parseMillis(b, 1)
		return t, ok && (t < 1e9 || t >= 1e10)
	case familySeconds, familySecondsText:
		return parseMillis(b, 1000)
	case familyLocalSpace:
		return parseClock(b, ' ', false)
	default:
		return parseClock(b, 'T', !s.isLocal())
	}
}

// parseMillis reads a number of units, each so many milliseconds long.
func parseMillis(b []byte, unit int64) (millis int64, ok bool) {
	const limit = 1e15
	if n, whole := parseDigits(b); whole {
		return n * unit, n*unit < limit
	}
	if skipNumber(b, 0) != len(b) {
		return 0, false
	}
	number, err := strconv.ParseFloat(string(b), 64)
	number *= float64(unit)
	// The half microsecond makes up for .123 being stored as .12299….
	return int64(math.Floor(number + 0.0005)), err == nil && math.Abs(number) < limit
}

func parseDigits(b []byte) (n int64, ok bool) {
	for _, c := range b {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(b) > 0 && len(b) <= 15
}

// parseClock completes text to RFC 3339 and leaves the rest to package time.
func parseClock(text []byte, separator byte, zoned bool) (t int64, ok bool) {
	const date, minutes = len("2006-01-02"), len("2006-01-02T15:04")
	var buffer [48]byte
	if len(text) < minutes || len(text) > 40 || text[date] != separator {
		return 0, false
	}
	full := append(buffer[:0], text[:minutes]...)
	full[date] = 'T'
	if at(text, minutes) != ':' { // Java's toString leaves out zero seconds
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
	if at(b, 0) != '[' {
		return 0, false
	}
	var f [7]int
	count := 0
	end := eachMember(b, 0, 0, func(_ []byte, start int) int {
		end := skipDigits(b, start)
		if end < 0 || end-start > 9 || count == len(f) {
			return rejected
		}
		n, _ := parseDigits(b[start:end])
		f[count] = int(n)
		count++
		return end
	})
	t := time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], f[6], time.UTC)
	// time.Date carries an overflow into the next field, which must not pass.
	year, month, day := t.Date()
	exact := year == f[0] && int(month) == f[1] && day == f[2] && f[4] < 60 && f[5] < 60
	return t.UnixMilli(), end >= 0 && count >= 5 && exact && year <= 9999
}

// detectSpelling tells how a JSON value spells a time, if it can be one. A number
// is taken for seconds up to the year 5138, and for milliseconds above that.
func detectSpelling(b []byte) (found spelling, t int64, ok bool) {
	fraction := bytes.IndexByte(b, '.') >= 0
	for _, s := range spellings {
		if t, ok = s.parse(b); !ok {
			continue
		}
		switch s.family {
		case familyMillis, familyMillisText:
			ok = max(t, -t) >= 1e11
		case familyArray:
		case familyISO:
			ok = fraction == (s.step == 1) && bytes.HasSuffix(b, []byte(`Z"`))
		default:
			ok = fraction == (s.step == 1)
		}
		if ok {
			return s, t, true
		}
	}
	return spelling{}, 0, false
}
