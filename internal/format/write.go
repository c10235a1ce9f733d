package format

import (
	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// Append adds to dst the value that holds data until expiry, with a new version.
// data is JSON, or any bytes for raw; nil gives the format's form for "no row".
//
// written is the expiry that Read will give: at most Slack before the one asked
// for, or 0 if the format holds none. Only a local time layout, around a repeated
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
	flat := &f.row
	if data = rawjson.TrimSpace(data); isNoRow(data) {
		flat, data = &f.noRow, nil
	}
	var times [slotCount]int64
	if f.HasExpiry() {
		times, written = f.slotTimes(now, f.markExpiry(expiry, settled))
	}
	start := len(dst)
	for _, part := range flat.parts {
		dst = append(dst, part.before...)
		switch slot := part.slot; slot.role {
		case slotData:
			if f.data.embedded {
				dst = rawjson.AppendQuoted(dst, data)
			} else {
				dst = append(dst, data...)
			}
		case slotVersion:
			dst = slot.style.append(dst, data, written, settled)
		case roleNow:
			dst = slot.time.Append(dst, slot.time.Wall(now))
		default:
			dst = slot.time.Append(dst, times[slot.role])
		}
	}
	dst = append(dst, flat.end...)
	if end := len(dst); f.embedded {
		dst = rawjson.AppendQuoted(dst, dst[start:end])
		dst = append(dst[:start], dst[end:]...)
	}
	if !f.HasVersion() && f.undeclaredWrapping(data) != unwrapped && !f.bare() {
		dst = append(dst, wrappingMark...)
	}
	return dst, written
}

// slotTimes gives what each slot writes, and the expiry that Read makes of that.
func (f *Format) slotTimes(now, expiry int64) (times [slotCount]int64, read int64) {
	created, ttl := f.slots[slotCreated], f.slots[slotTTL]
	if ttl != nil {
		// A lifetime in whole seconds is rounded up, and the creation moved back to
		// match. It is never 0, which some readers take for "never".
		times[slotTTL] = timelayout.CeilTo(max(expiry-now, 1), ttl.time.Step)
	}
	if slot := f.slots[slotExpiry]; slot != nil {
		times[slotExpiry], read = slot.time.Deadline(expiry)
		if created != nil {
			times[slotCreated] = created.time.Wall(now)
		}
		return times, read
	}
	times[slotCreated], read = created.time.Deadline(expiry - times[slotTTL])
	if ttl.time.Step == 1 {
		times[slotTTL] = max(expiry-read, 1)
	}
	return times, read + times[slotTTL]
}
