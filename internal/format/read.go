package format

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// Value is what a stored value holds.
type Value struct {
	// Data is plain JSON, or for raw the stored bytes, and may alias them. It is
	// nil when there is no row.
	Data []byte
	// Expiry is 0 when unknown: null, missing, or not part of the format.
	Expiry int64
	// Created is 0 when the format does not hold it.
	Created int64
	Writer  Writer
	// Settled is set if the value is certainly no fill, which spares a look at the key's Redis expiry.
	Settled bool
}

// Writer is who wrote a value, where its bytes leave no doubt.
type Writer uint8

// The writers.
const (
	UnknownWriter Writer = iota
	Preheatd             // its version has the right checksum
	Application          // preheatd would have written it otherwise
)

var applicationsMarker = Value{Writer: Application, Settled: true}

// Read takes a stored value apart. Every error means that the value is foreign,
// and says why without quoting it.
func (f *Format) Read(stored []byte) (Value, error) {
	switch {
	case len(stored) > MaxValueBytes:
		return Value{}, errTooLarge
	case f.raw && stored == nil:
		return Value{Data: []byte{}}, nil
	case f.raw:
		return Value{Data: stored}, nil
	case rawjson.HasPrefix(stored, javaStreamMagic):
		return Value{}, errJavaStream
	}
	if value, own := f.readOwn(stored); own {
		return value, nil
	}
	return f.readChecked(stored)
}

// readOwn skips the scan of the data where the version's checksum shows that
// Append wrote it. That takes a template that ends with the data.
func (f *Format) readOwn(b []byte) (value Value, own bool) {
	if !f.HasVersion() || f.embedded || f.data.embedded || len(f.row.parts) > len(f.head.parts)+1 {
		return Value{}, false
	}
	var found spans
	start, end := f.head.match(b, 0, &found), len(b)-len(f.row.end)
	if start < 0 || end <= start || string(b[end:]) != f.row.end {
		return Value{}, false
	}
	found[slotData] = b[start:end:end]
	value, err := f.interpret(&found, true)
	return value, err == nil && value.Writer == Preheatd
}

func (f *Format) readChecked(stored []byte) (Value, error) {
	if !utf8.Valid(stored) {
		return Value{}, rawjson.ErrBinary
	}
	value, err := f.readJSON(stored)
	if err != nil {
		// What preheatd wrote before the list's format was changed is due once.
		if old, own := ownEnvelope(stored); own {
			return Value{Data: old.Data, Writer: Preheatd, Settled: old.Settled}, nil
		}
	}
	return value, err
}

func ownEnvelope(stored []byte) (Value, bool) {
	if !rawjson.HasPrefix(stored, envelope.row.parts[0].before) {
		return Value{}, false
	}
	value, err := envelope.readJSON(stored)
	return value, err == nil && value.Writer == Preheatd
}

func (f *Format) readJSON(b []byte) (Value, error) {
	b = bytes.TrimSuffix(b, []byte(wrappingMark))
	if f.embedded {
		if b = rawjson.TrimSpace(b); isNullMarker(b) {
			return applicationsMarker, nil
		}
		if rawjson.SkipString(b, 0) != len(b) {
			return Value{}, rawjson.ErrNotEmbedded
		}
		b = rawjson.Unquote(b)
	}
	var found spans
	if f.row.match(b, 0, &found) == len(b) {
		return f.interpret(&found, true)
	}
	if found = (spans{}); f.noRow.match(b, 0, &found) == len(b) {
		return f.interpret(&found, true)
	}
	if isNullMarker(rawjson.TrimSpace(b)) {
		return applicationsMarker, nil
	}
	found, err := f.findByPath(b)
	if err != nil {
		return Value{}, err
	}
	return f.interpret(&found, false)
}

// interpret reads the slots of a value. exact is set if all else is byte for byte as Append writes it.
func (f *Format) interpret(found *spans, exact bool) (v Value, err error) {
	if v.Expiry, v.Created, err = f.readTimes(found); err != nil {
		return Value{}, err
	}
	v.Data = found[slotData]
	if f.data.embedded {
		if isNullMarker(v.Data) {
			v.Data = nil
		} else if v.Data, err = rawjson.Embedded(v.Data); err != nil {
			return Value{}, fmt.Errorf("the data at %s: %w", f.slots[slotData].Path(), err)
		}
	}
	if isNoRow(v.Data) {
		v.Data = nil
	}
	v.Writer, v.Settled = f.writerOf(found[slotVersion], &v, exact)
	return v, nil
}

// isNoRow recognises null and Spring's stand-in for it.
func isNoRow(b []byte) bool {
	const roomForSpacing = 32
	if len(b) >= len(nullValue) && len(b) <= len(nullValue)+roomForSpacing && bytes.Contains(b, []byte(`.NullValue"`)) {
		return SameData(b, []byte(nullValue))
	}
	return rawjson.IsNull(b)
}

// isNullMarker recognises what applications store in place of a whole value.
func isNullMarker(b []byte) bool { return isNoRow(b) || string(b) == `""` }

func (f *Format) readTimes(found *spans) (expiry, created int64, err error) {
	if created, err = f.readTime(slotCreated, found); err != nil {
		return 0, 0, err
	}
	if f.slots[slotExpiry] != nil {
		expiry, err = f.readTime(slotExpiry, found)
		return expiry, created, err
	}
	if rawjson.IsNull(found[slotTTL]) {
		return 0, created, nil
	}
	slot := f.slots[slotTTL]
	ttl, ok := timelayout.ParseMillis(found[slotTTL], slot.time.Step)
	if !ok {
		return 0, 0, fmt.Errorf("%s is not a lifetime in %s", slot.Path(), slot.time.Name)
	}
	if ttl <= 0 || created == 0 { // libraries write 0 or -1 for "never"
		return 0, created, nil
	}
	return created + ttl, created, nil
}

func (f *Format) readTime(r role, found *spans) (int64, error) {
	if rawjson.IsNull(found[r]) {
		return 0, nil
	}
	slot := f.slots[r]
	t, ok := slot.time.Parse(found[r])
	if !ok {
		return 0, fmt.Errorf("%s is not a time in the layout %s", slot.Path(), slot.time.Name)
	}
	return max(slot.time.Instant(t), 0), nil
}
