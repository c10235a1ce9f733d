package format

import (
	"bytes"
	"slices"
	"strings"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// dataEdge is how much of the data a probe takes in, to tell a row from a marker.
const dataEdge = 16

// probe is the head or tail of a template: everything on one side of the data.
type probe struct {
	flatTemplate
	size      int
	tail      bool
	hasExpiry bool // it holds all that the expiry is made of
	// markers are what stands in the place of the data when there is no row.
	markers []string
	// objectsOnly is set when that may be another slot, which is never an object.
	objectsOnly bool
}

var plainProbe = probe{size: 64}

func (f *Format) newProbe() probe {
	if !f.HasExpiry() {
		return plainProbe
	}
	needed := []role{slotExpiry}
	if f.slots[slotExpiry] == nil {
		needed = []role{slotCreated, slotTTL}
	}
	p := probe{flatTemplate: f.head}
	if !p.holds(needed[0]) {
		p = probe{flatTemplate: flatTemplate{f.row.parts[len(f.head.parts)+1:], f.row.end}, tail: true}
	}
	p.hasExpiry = p.holds(needed[len(needed)-1])
	p.size = dataEdge + len(p.end)
	for _, part := range p.parts {
		p.size += len(part.before)
		if part.slot.role == slotVersion {
			p.size += part.slot.style.width()
		} else {
			p.size += part.slot.time.MaxWidth()
		}
	}
	if f.embedded {
		p.size *= 2 // every quote gains a backslash
	}
	p.markers = []string{"null", `"null"`, `""`, nullValue}
	if p.tail {
		for _, replaced := range f.omissible() {
			p.addMarker(f.root, replaced, "")
			p.addMarker(f.root, replaced, nullValue)
		}
	}
	return p
}

// addMarker notes what precedes a tail when marker stands for a field that holds the data.
func (p *probe) addMarker(root, replaced *field, marker string) {
	var flat flatTemplate
	flat.add(root, replaced, marker)
	first := slices.IndexFunc(flat.parts, func(part part) bool { return part.slot == p.parts[0].slot })
	if first < 0 {
		return
	}
	if rest, ok := strings.CutSuffix(flat.parts[first].before, p.parts[0].before); ok && rest == "" {
		p.objectsOnly = true
	} else if ok {
		p.markers = append(p.markers, rest)
	}
}

func (p *probe) holds(r role) bool {
	return slices.ContainsFunc(p.parts, func(part part) bool { return part.slot.role == r })
}

// ProbeRange returns the GETRANGE bounds of a small head or tail that holds the
// expiry, and the version if that is on the same side of the data.
func (f *Format) ProbeRange() (start, end int64) {
	if f.probe.tail {
		return -int64(f.probe.size), -1
	}
	return 0, int64(f.probe.size) - 1
}

// ProbeExpiry returns the expiry from the bytes within ProbeRange. ok is false unless they
// are as Append writes them and show a row; then only Read can tell.
func (f *Format) ProbeExpiry(b []byte) (expiry int64, ok bool) {
	if f.probe.tail {
		b = bytes.TrimSuffix(b, []byte(wrappingMark))
	}
	if f.embedded {
		b = f.probe.unembed(b)
	}
	var found spans
	if !f.probe.hasExpiry || !f.probe.matchRow(b, &found) {
		return 0, false
	}
	expiry, _, err := f.readTimes(&found)
	return expiry, err == nil && expiry != 0
}

func (p *probe) unembed(b []byte) []byte {
	cut := bytes.CutPrefix
	if p.tail {
		cut = bytes.CutSuffix
	}
	b, ok := cut(b, []byte(`"`))
	if !ok {
		return nil
	}
	return bytes.ReplaceAll(b, []byte(`\"`), []byte(`"`))
}

func (p *probe) matchRow(b []byte, found *spans) bool {
	if p.tail {
		return p.matchTail(b, found)
	}
	end := p.match(b, 0, found)
	if end < 0 || end == len(b) || rawjson.IsSpace(b[end]) {
		return false
	}
	return !slices.ContainsFunc(p.markers, func(marker string) bool {
		n := min(len(marker), len(b)-end)
		return string(b[end:end+n]) == marker[:n]
	})
}

func (p *probe) matchTail(b []byte, found *spans) bool {
	start := bytes.LastIndexByte(b, p.parts[0].before[0])
	for start > 0 && p.match(b, start, found) != len(b) {
		start = bytes.LastIndexByte(b[:start], p.parts[0].before[0])
	}
	if start <= 0 || rawjson.IsSpace(b[start-1]) || p.objectsOnly && b[start-1] != '}' {
		return false
	}
	return !slices.ContainsFunc(p.markers, func(marker string) bool {
		n := min(len(marker), start)
		return string(b[start-n:start]) == marker[len(marker)-n:]
	})
}
