package format

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

type family uint8

const (
	familyPostgres family = iota // to_json's own, for rows only
	familyMillis
	familySeconds
	familyMillisText
	familySecondsText
	familyISO
	familyOffset
	familyLocal
	familyLocalSpace
	familyArray
)

// spelling is one way to write a time.
type spelling struct {
	name   string
	family family
	step   int64 // the milliseconds that its last digit counts
}

var postgresSpelling = spelling{"postgres", familyPostgres, 1}

var spellings = []spelling{
	{"millis", familyMillis, 1},
	{"seconds", familySeconds, 1000},
	{"decimal-seconds", familySeconds, 1},
	{"millis-text", familyMillisText, 1},
	{"seconds-text", familySecondsText, 1000},
	{"iso", familyISO, 1},
	{"iso-seconds", familyISO, 1000},
	{"offset", familyOffset, 1},
	{"offset-seconds", familyOffset, 1000},
	{"local", familyLocal, 1},
	{"local-seconds", familyLocal, 1000},
	{"local-space", familyLocalSpace, 1},
	{"local-space-seconds", familyLocalSpace, 1000},
	{"array", familyArray, 1},
}

func spellingNamed(name string) (spelling, error) {
	var names []string
	for _, s := range spellings {
		if s.name == name {
			return s, nil
		}
		names = append(names, s.name)
	}
	return spelling{}, fmt.Errorf("%q is not a spelling of time; choose from %s", name, strings.Join(names, ", "))
}

func (s spelling) isLocal() bool { return s.family >= familyLocal }

// maxWidth bounds the bytes of a present-day time, with nine fraction digits.
func (s spelling) maxWidth() int {
	if s.family == familyMillis {
		return len("1893553445123")
	}
	return len(`"2030-01-02T11:04:05.123456789+08:00"`)
}

// append writes t, which is a wall time if the spelling is local.
func (s spelling) append(dst []byte, t int64, z zone) []byte {
	switch s.family {
	case familyMillis:
		return strconv.AppendInt(dst, t, 10)
	case familySeconds:
		return s.appendSeconds(dst, t)
	case familyMillisText:
		return append(strconv.AppendInt(append(dst, '"'), t, 10), '"')
	case familySecondsText:
		return append(s.appendSeconds(append(dst, '"'), t), '"')
	case familyArray:
		return appendTimeArray(dst, time.UnixMilli(t).UTC())
	case familyISO:
		return append(s.appendClock(dst, t), 'Z', '"')
	case familyOffset:
		offset := z.offset(t)
		if offset%60_000 != 0 { // mean solar time, which RFC 3339 cannot spell
			offset = 0
		}
		return append(appendOffset(s.appendClock(dst, t+offset), offset/60_000), '"')
	default:
		return append(s.appendClock(dst, t), '"')
	}
}

func (s spelling) appendSeconds(dst []byte, t int64) []byte {
	if t = floorTo(t, s.step); t < 0 {
		dst, t = append(dst, '-'), -t
	}
	return s.appendFraction(strconv.AppendInt(dst, t/1000, 10), t%1000)
}

// appendFraction keeps trailing zeros, since a reader's pattern may end in .SSS.
func (s spelling) appendFraction(dst []byte, millis int64) []byte {
	if s.step > 1 {
		return dst
	}
	return append(dst, '.', hexDigits[millis/100], hexDigits[millis/10%10], hexDigits[millis%10])
}

// appendClock opens a string and writes the date and time of day.
func (s spelling) appendClock(dst []byte, wall int64) []byte {
	const year10000 = 253402300800_000
	dst = append(dst, '"')
	if wall >= year10000 {
		dst = append(dst, '+')
	}
	dst = appendDateTime(dst, time.UnixMilli(wall))
	if s.family == familyLocalSpace {
		dst[len(dst)-len("T15:04:05")] = ' '
	}
	return s.appendFraction(dst, wall-floorTo(wall, 1000))
}

// appendDateTime goes through RFC 3339, the one layout that time formats quickly.
func appendDateTime(dst []byte, t time.Time) []byte {
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	return dst[:len(dst)-len("Z")]
}

func appendOffset(dst []byte, minutes int64) []byte {
	sign := byte('+')
	if minutes < 0 {
		sign, minutes = '-', -minutes
	}
	h, m := minutes/60, minutes%60
	return append(dst, sign, hexDigits[h/10], hexDigits[h%10], ':', hexDigits[m/10], hexDigits[m%10])
}

// appendTimeArray leaves out zero seconds and nanoseconds, as Jackson does.
func appendTimeArray(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	fields := []int{year, int(month), day, hour, minute, second, t.Nanosecond()}
	for len(fields) > 5 && fields[len(fields)-1] == 0 {
		fields = fields[:len(fields)-1]
	}
	separator := byte('[')
	for _, field := range fields {
		dst, separator = strconv.AppendInt(append(dst, separator), int64(field), 10), ','
	}
	return append(dst, ']')
}

// appendPostgresTime writes microseconds as to_json does when TimeZone is UTC.
func appendPostgresTime(dst []byte, micros int64, withZone bool) []byte {
	t := time.UnixMicro(micros).UTC()
	dst = append(dst, '"')
	year := t.Year()
	if year > 0 {
		dst = t.AppendFormat(dst, time.RFC3339Nano)
		dst = dst[:len(dst)-len("Z")]
	} else {
		dst = t.AppendFormat(fmt.Appendf(dst, "%04d", 1-year), "-01-02T15:04:05.999999")
	}
	if withZone {
		dst = append(dst, "+00:00"...)
	}
	if year <= 0 {
		dst = append(dst, " BC"...)
	}
	return append(dst, '"')
}
