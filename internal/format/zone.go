package format

import (
	"errors"
	"fmt"
	"sort"
	"time"
)

// ErrNeedsZone marks a refusal that a time zone would lift.
var ErrNeedsZone = errors.New("a local time needs the application's time zone, such as Asia/Shanghai")

const dayMillis = 24 * 60 * 60 * 1000

// zone converts between instants and wall times. A wall time is the reading of
// a local clock, counted in milliseconds as if it were UTC.
type zone struct{ *time.Location }

func loadZone(name string) (zone, error) {
	if name == "" {
		return zone{}, nil
	}
	location, err := time.LoadLocation(name)
	// "Local" would differ from one replica to the next.
	if err != nil || name == "Local" {
		return zone{}, fmt.Errorf("unknown time zone %q: use an IANA name, such as Asia/Shanghai or UTC", name)
	}
	return zone{location}, nil
}

func (z zone) known() bool { return z.Location != nil }

func (z zone) offset(instant int64) int64 {
	if !z.known() {
		return 0
	}
	_, seconds := time.UnixMilli(instant).In(z.Location).Zone()
	return int64(seconds) * 1000
}

// shift is a change of offset, or none when before equals after.
type shift struct{ instant, before, after int64 }

// shiftNear finds the change within a day of t, an instant or a wall time.
func (z zone) shiftNear(t int64) shift {
	from := floorTo(t, 1000) - dayMillis
	s := shift{before: z.offset(from), after: z.offset(from + 2*dayMillis)}
	if s.before != s.after {
		seconds := sort.Search(2*dayMillis/1000, func(i int) bool { return z.offset(from+int64(i)*1000) != s.before })
		s.instant = from + int64(seconds)*1000
	}
	return s
}

// resolve gives the instant of a wall time as Java's atZone does: the first of
// two in a repeated hour, and with the old offset in a skipped one.
func (s shift) resolve(wall int64) int64 {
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
// So the second pass and a short stretch after it are squeezed into the wall
// times of that stretch alone. Readers see a deadline that is never too early,
// and deadline undoes the squeeze, so refreshes keep their pace. An application's
// own deadline within the stretch is read early, which costs one refresh.
type fold struct{ instant, wall, stretch, ratio int64 }

// fold describes the squeeze, which is empty unless clocks go back. Whole seconds
// need a longer stretch (ten minutes, not one) to tell deadlines apart.
func (s shift) fold(step int64) fold {
	parts := int64(60)
	if step > 1 {
		parts = 6
	}
	return fold{s.instant, s.instant + s.before, max(s.before-s.after, 0) / parts, parts + 1}
}

func (f fold) holds(instant int64) bool {
	return instant >= f.instant && instant < f.instant+f.stretch*f.ratio
}

// deadlineWall gives the wall time to write for a deadline, a multiple of step,
// and the instant that deadline reads it as.
func (z zone) deadlineWall(instant, step int64) (wall, read int64) {
	s := z.shiftNear(instant)
	if f := s.fold(step); f.holds(instant) {
		// Rounding up keeps even a very short lifetime in the future.
		into := ceilTo(instant-f.instant, f.ratio*step)
		return f.wall + into/f.ratio, f.instant + into
	}
	if instant < s.instant {
		return instant + s.before, instant
	}
	return instant + s.after, instant
}

// deadline gives the instant at which a wall time has first been reached.
func (z zone) deadline(wall, step int64) int64 {
	s := z.shiftNear(wall)
	if f := s.fold(step); wall >= f.wall && wall < f.wall+f.stretch {
		return f.instant + (wall-f.wall)*f.ratio
	}
	if wall >= s.instant+s.before && wall < s.instant+s.after {
		return s.instant // the clock jumps over it
	}
	return s.resolve(wall)
}

func floorTo(n, step int64) int64 {
	if step == 1 {
		return n
	}
	return n - (n%step+step)%step
}

func ceilTo(n, step int64) int64 { return floorTo(n+step-1, step) }
