package format

import "strconv"

// stamps are the times of one value, each as its slot spells it.
type stamps struct{ expiry, created, ttl, read int64 }

// Append adds to dst the value that holds data until expiry, with a new version.
// data is JSON, or any bytes for raw; nil gives the format's form for "no row".
//
// written is the expiry that Read will give: at most Slack before the one asked
// for, or 0 if the format holds none. Only a local spelling, around a repeated
// hour, can put it later, by less than seven seconds.
func (f *Format) Append(dst, data []byte, now, expiry int64) (out []byte, written int64) {
	return f.append(dst, data, now, expiry, 0)
}

// AppendSettled is Append for a value that is not a provisional fill. Read then
// sets Value.Settled, if the format has room to say so.
func (f *Format) AppendSettled(dst, data []byte, now, expiry int64) (out []byte, written int64) {
	return f.append(dst, data, now, expiry, 1)
}

func (f *Format) append(dst, data []byte, now, expiry int64, settled uint32) (out []byte, written int64) {
	if f.raw {
		return append(dst, data...), 0
	}
	l := &f.row
	if data = trimSpace(data); isNoRow(data) {
		l, data = &f.noRow, nil
	}
	var times stamps
	if f.HasExpiry() {
		times = f.stamp(now, f.markExpiry(expiry, settled))
	}
	start := len(dst)
	for _, part := range l.parts {
		dst = append(dst, part.before...)
		switch slot := part.slot; slot.role {
		case slotData:
			if f.data.embedded {
				dst = appendQuoted(dst, data)
			} else {
				dst = append(dst, data...)
			}
		case slotVersion:
			dst = slot.token.append(dst, data, times.read, settled)
		case slotExpiry:
			dst = slot.spelling.append(dst, times.expiry, f.zone)
		case slotCreated:
			dst = slot.spelling.append(dst, times.created, f.zone)
		case slotTTL:
			dst = strconv.AppendInt(dst, times.ttl/slot.spelling.step, 10)
		default:
			dst = slot.spelling.append(dst, f.clock(slot.spelling, now), f.zone)
		}
	}
	dst = append(dst, l.end...)
	if end := len(dst); f.embedded {
		dst = appendQuoted(dst, dst[start:end])
		dst = append(dst[:start], dst[end:]...)
	}
	if f.slots[slotVersion] == nil && f.undeclaredWrapping(data) != unwrapped && !f.bare() {
		dst = append(dst, wrappingMark...)
	}
	return dst, times.read
}

// clock gives what s writes for an instant that is not a deadline.
func (f *Format) clock(s spelling, instant int64) int64 {
	if s.isLocal() {
		return instant + f.zone.offset(instant)
	}
	return instant
}

// deadline gives what a slot writes for an instant, and what Read makes of that.
func (f *Format) deadline(slot *field, instant int64) (spelled, read int64) {
	instant = floorTo(instant, slot.spelling.step)
	if slot.spelling.isLocal() {
		return f.zone.deadlineWall(instant, slot.spelling.step)
	}
	return instant, instant
}

func (f *Format) stamp(now, expiry int64) (s stamps) {
	created, ttl := f.slots[slotCreated], f.slots[slotTTL]
	if ttl != nil {
		// A lifetime in whole seconds is rounded up, and the creation moved back to
		// match. It is never 0, which some readers take for "never".
		s.ttl = ceilTo(max(expiry-now, 1), ttl.spelling.step)
	}
	if slot := f.slots[slotExpiry]; slot != nil {
		s.expiry, s.read = f.deadline(slot, expiry)
		if created != nil {
			s.created = f.clock(created.spelling, now)
		}
		return s
	}
	var from int64
	s.created, from = f.deadline(created, expiry-s.ttl)
	if ttl.spelling.step == 1 {
		s.ttl = max(expiry-from, 1)
	}
	s.read = from + s.ttl
	return s
}
