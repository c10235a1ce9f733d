package timelayout

import (
	"fmt"
	"sort"
	"time"
)

const dayMillis = 24 * 60 * 60 * 1000

// Zone converts between instants and wall times. A wall time is the reading of
// a local clock, counted in milliseconds as if it were UTC.
type Zone struct{ location *time.Location }

func LoadZone(name string) (Zone, error) {
	if name == "" {
		return Zone{}, nil
	}
	location, err := time.LoadLocation(name)
	// "Local" would differ from one replica to the next.
	if err != nil || name == "Local" {
		return Zone{}, fmt.Errorf("unknown time zone %q: use an IANA name, such as Asia/Shanghai or UTC", name)
	}
	return Zone{location}, nil
}

func (z Zone) Known() bool { return z.location != nil }

func (z Zone) Offset(instant int64) int64 {
	if !z.Known() {
		return 0
	}
	_, seconds := time.UnixMilli(instant).In(z.location).Zone()
	return int64(seconds) * 1000
}

// transition is a change of offset, or none when before equals after.
type transition struct{ instant, before, after int64 }

// transitionNear finds the change within a day of t, an instant or a wall time.
func (z Zone) transitionNear(t int64) transition {
	from := FloorTo(t, 1000) - dayMillis
	s := transition{before: z.Offset(from), after: z.Offset(from + 2*dayMillis)}
	if s.before != s.after {
		seconds := sort.Search(2*dayMillis/1000, func(i int) bool { return z.Offset(from+int64(i)*1000) != s.before })
		s.instant = from + int64(seconds)*1000
	}
	return s
}

// resolve gives the instant of a wall time as Java's atZone does: the first of
// two in a repeated hour, and with the old offset in a skipped one.
func (s transition) resolve(wall int64) int64 {
	if wall < s.instant+max(s.before, s.after) {
		return wall - s.before
	}
	return wall - s.after
}

// A deadline in the second pass of a repeated hour has no safe wall time of its
// own. Say that clocks go back from 02:00 to 01:00:
//
//  1. At the first 01:55, a ten-minute lifetime ends at the second 01:05.
//  2. A reader compares "01:05" with its clock, and finds the value expired.
//  3. "02:00" satisfies the reader, but would put the refresh off for an hour.
//
// So the second pass and a short stretch after it are compressed into the wall
// times of that stretch alone. Readers see a deadline that is never too early,
// and Instant undoes the compression, so refreshes keep their pace. An application's
// own deadline within the stretch is read early, which costs one refresh.
type fold struct{ instant, wall, stretch, ratio int64 }

// fold describes the compression, which is empty unless clocks go back. Whole seconds
// need a longer stretch (ten minutes, not one) to tell deadlines apart.
func (s transition) fold(step int64) fold {
	parts := int64(60)
	if step > 1 {
		parts = 6
	}
	return fold{s.instant, s.instant + s.before, max(s.before-s.after, 0) / parts, parts + 1}
}

// Deadline gives what Append takes for a deadline, and what Instant makes of that.
func (l Layout) Deadline(instant int64) (wall, read int64) {
	if instant = FloorTo(instant, l.Step); !l.InFold(instant) {
		return l.Wall(instant), instant
	}
	f := l.zone.transitionNear(instant).fold(l.Step)
	// Rounding up keeps even a very short lifetime in the future.
	into := CeilTo(instant-f.instant, f.ratio*l.Step)
	return f.wall + into/f.ratio, f.instant + into
}

// InFold reports whether a deadline is compressed, which loses its last milliseconds.
func (l Layout) InFold(instant int64) bool {
	if !l.IsLocal() {
		return false
	}
	f := l.zone.transitionNear(instant).fold(l.Step)
	return instant >= f.instant && instant < f.instant+f.stretch*f.ratio
}

// Instant gives the instant at which a time from Parse has first been reached.
func (l Layout) Instant(wall int64) int64 {
	if !l.IsLocal() {
		return wall
	}
	s := l.zone.transitionNear(wall)
	if f := s.fold(l.Step); wall >= f.wall && wall < f.wall+f.stretch {
		return f.instant + (wall-f.wall)*f.ratio
	}
	if wall >= s.instant+s.before && wall < s.instant+s.after {
		return s.instant // the clock jumps over it
	}
	return s.resolve(wall)
}

func FloorTo(n, step int64) int64 {
	if step == 1 {
		return n
	}
	return n - (n%step+step)%step
}

func CeilTo(n, step int64) int64 { return FloorTo(n+step-1, step) }
