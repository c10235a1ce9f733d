// Package timelayout reads and writes times in JSON, in the layouts that applications use.
//
// Times are milliseconds since the Unix epoch unless a comment says otherwise.
package timelayout

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Family is a layout without its precision.
type Family uint8

// The families: numbers, then those with an offset, then the local ones.
const (
	postgres Family = iota // to_json's own, for rows only
	Millis
	Seconds
	MillisText
	SecondsText
	ISO
	Offset
	Local
	LocalSpace
	Array
)

// Layout is one way to write a time.
type Layout struct {
	Name   string
	Family Family
	Step   int64 // the milliseconds that its last digit counts
	zone   Zone
}

// Postgres is how to_json writes timestamps.
var Postgres = Layout{Name: "postgres", Step: 1}

// All lists the layouts that a slot can have.
func All(z Zone) []Layout {
	return []Layout{
		{"millis", Millis, 1, z},
		{"seconds", Seconds, 1000, z},
		{"decimal-seconds", Seconds, 1, z},
		{"millis-text", MillisText, 1, z},
		{"seconds-text", SecondsText, 1000, z},
		{"iso", ISO, 1, z},
		{"iso-seconds", ISO, 1000, z},
		{"offset", Offset, 1, z},
		{"offset-seconds", Offset, 1000, z},
		{"local", Local, 1, z},
		{"local-seconds", Local, 1000, z},
		{"local-space", LocalSpace, 1, z},
		{"local-space-seconds", LocalSpace, 1000, z},
		{"array", Array, 1, z},
	}
}

func Named(name string, z Zone) (Layout, error) {
	var names []string
	for _, l := range All(z) {
		if l.Name == name {
			return l, nil
		}
		names = append(names, l.Name)
	}
	return Layout{}, fmt.Errorf("%q is not a time layout; choose from %s", name, strings.Join(names, ", "))
}

func (l Layout) IsLocal() bool   { return l.Family >= Local }
func (l Layout) NeedsZone() bool { return l.IsLocal() && !l.zone.Known() }

// MaxWidth bounds the bytes of a present-day time, with nine fraction digits.
func (l Layout) MaxWidth() int {
	if l.Family == Millis {
		return len("1893553445123")
	}
	return len(`"2030-01-02T11:04:05.123456789+08:00"`)
}

// Wall gives what Append takes for an instant that is not a deadline.
func (l Layout) Wall(instant int64) int64 {
	if l.IsLocal() {
		return instant + l.zone.Offset(instant)
	}
	return instant
}

// WithoutOffset is the layout of a timestamp column that has no time zone. Which
// instant that means is never guessed.
func (l Layout) WithoutOffset() Layout {
	if l.IsLocal() || l.zone.Known() {
		return l
	}
	return Layout{Family: Local, Step: 1}
}

// AppendTimestamp writes a column's microseconds: an instant if withZone, or else a wall time.
func (l Layout) AppendTimestamp(dst []byte, micros int64, withZone bool) []byte {
	switch t := FloorTo(micros, 1000) / 1000; {
	case micros == math.MaxInt64:
		return append(dst, `"infinity"`...)
	case micros == math.MinInt64:
		return append(dst, `"-infinity"`...)
	case l.Family == postgres:
		return appendPostgresTime(dst, micros, withZone)
	case withZone:
		return l.Append(dst, l.Wall(t))
	case l.WithoutOffset().IsLocal():
		return l.WithoutOffset().Append(dst, t)
	default:
		return l.Append(dst, l.zone.transitionNear(t).resolve(t))
	}
}

// Append writes t, which is a wall time if the layout is local.
func (l Layout) Append(dst []byte, t int64) []byte {
	switch l.Family {
	case Millis, Seconds:
		return l.appendNumber(dst, t)
	case MillisText, SecondsText:
		return append(l.appendNumber(append(dst, '"'), t), '"')
	case Array:
		return appendTimeArray(dst, time.UnixMilli(t).UTC())
	case ISO:
		return append(l.appendDateTime(dst, t), 'Z', '"')
	case Offset:
		offset := l.zone.Offset(t)
		if offset%60_000 == 0 && offset != 0 { // RFC 3339 cannot hold the seconds of mean solar time
			return time.UnixMilli(t).In(l.zone.location).AppendFormat(l.appendDateTime(dst, t+offset), `-07:00"`)
		}
		return append(l.appendDateTime(dst, t), `+00:00"`...)
	default:
		return append(l.appendDateTime(dst, t), '"')
	}
}

func (l Layout) appendNumber(dst []byte, t int64) []byte {
	if l.Family == Millis || l.Family == MillisText {
		return strconv.AppendInt(dst, t, 10)
	}
	if t = FloorTo(t, l.Step); t < 0 {
		dst, t = append(dst, '-'), -t
	}
	return l.appendFraction(strconv.AppendInt(dst, t/1000, 10), t%1000)
}

// appendFraction keeps trailing zeros, since a reader's pattern may end in .SSS.
func (l Layout) appendFraction(dst []byte, millis int64) []byte {
	if l.Step > 1 {
		return dst
	}
	return append(dst, '.', '0'+byte(millis/100), '0'+byte(millis/10%10), '0'+byte(millis%10))
}

// appendDateTime opens a string, and goes through RFC 3339, the one layout that time formats quickly.
func (l Layout) appendDateTime(dst []byte, wall int64) []byte {
	const year10000 = 253402300800_000
	dst = append(dst, '"')
	if wall >= year10000 {
		dst = append(dst, '+')
	}
	dst = time.UnixMilli(wall).UTC().AppendFormat(dst, time.RFC3339)
	if l.Family == LocalSpace {
		dst[len(dst)-len("T15:04:05Z")] = ' '
	}
	return l.appendFraction(dst[:len(dst)-len("Z")], wall-FloorTo(wall, 1000))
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
