package format

import (
	"bytes"
	"slices"
	"strings"
)

// dataEdge is how much of the data a window takes in, to tell a row from a marker.
const dataEdge = 16

// window is the head or tail of a layout: everything on one side of the data.
type window struct {
	layout
	size    int
	tail    bool
	decides bool // it holds all that the expiry is made of
	// lookalikes are what stands in the place of the data when there is no row.
	lookalikes []string
	// objectsOnly is set when that may be another slot, which is never an object.
	objectsOnly bool
}

var plainWindow = window{size: 64}

func (f *Format) chooseWindow() window {
	if !f.HasExpiry() {
		return plainWindow
	}
	parts := f.row.parts
	data := slices.IndexFunc(parts, func(p part) bool { return p.slot.role == slotData })
	head := window{layout: layout{parts[:data], parts[data].before}}
	tail := window{layout: layout{parts[data+1:], f.row.end}, tail: true}
	needed := []role{slotExpiry}
	if f.slots[slotExpiry] == nil {
		needed = []role{slotCreated, slotTTL}
	}
	w := tail
	if head.holds(needed[0]) {
		w = head
	}
	w.decides = w.holds(needed[len(needed)-1])
	w.size = dataEdge + len(w.end)
	for _, part := range w.parts {
		w.size += len(part.before)
		if part.slot.role == slotVersion {
			w.size += part.slot.token.width()
		} else {
			w.size += part.slot.spelling.maxWidth()
		}
	}
	if f.embedded {
		w.size *= 2 // every quote gains a backslash
	}
	w.lookalikes = []string{"null", `"null"`, `""`, nullValue}
	if w.tail {
		for _, gone := range f.omissible() {
			w.addLookalike(f.root, gone, "")
			w.addLookalike(f.root, gone, nullValue)
		}
	}
	return w
}

// addLookalike notes what precedes a tail when marker stands for a field that holds the data.
func (w *window) addLookalike(root, gone *field, marker string) {
	var l layout
	l.add(root, gone, marker)
	first := slices.IndexFunc(l.parts, func(p part) bool { return p.slot == w.parts[0].slot })
	if first < 0 {
		return
	}
	if rest, ok := strings.CutSuffix(l.parts[first].before, w.parts[0].before); ok && rest == "" {
		w.objectsOnly = true
	} else if ok {
		w.lookalikes = append(w.lookalikes, rest)
	}
}

func (w *window) holds(r role) bool {
	return slices.ContainsFunc(w.parts, func(p part) bool { return p.slot.role == r })
}

// ProbeRange returns the GETRANGE bounds of a small head or tail that holds the
// expiry, and the version if that is on the same side of the data.
func (f *Format) ProbeRange() (start, end int64) {
	if f.window.tail {
		return -int64(f.window.size), -1
	}
	return 0, int64(f.window.size) - 1
}

// ProbeExpiry returns the expiry from the bytes within ProbeRange. ok is false unless they
// have the template's own layout and show a row; then only Read can tell.
func (f *Format) ProbeExpiry(window []byte) (expiry int64, ok bool) {
	if !f.window.decides {
		return 0, false
	}
	if f.window.tail {
		window = bytes.TrimSuffix(window, []byte(wrappingMark))
	}
	if f.embedded {
		window = f.window.unembed(window)
	}
	var found spans
	if f.window.tail {
		ok = f.window.matchTail(window, &found)
	} else {
		ok = f.window.matchHead(window, &found)
	}
	if !ok {
		return 0, false
	}
	expiry, _, err := f.readTimes(&found)
	return expiry, err == nil && expiry != 0
}

func (w *window) unembed(b []byte) []byte {
	cut := bytes.CutPrefix
	if w.tail {
		cut = bytes.CutSuffix
	}
	b, ok := cut(b, []byte(`"`))
	if !ok {
		return nil
	}
	return bytes.ReplaceAll(b, []byte(`\"`), []byte(`"`))
}

func (w *window) matchHead(b []byte, found *spans) bool {
	end := w.match(b, 0, found)
	if end < 0 || end == len(b) || isSpace(b[end]) {
		return false
	}
	return !slices.ContainsFunc(w.lookalikes, func(marker string) bool {
		n := min(len(marker), len(b)-end)
		return string(b[end:end+n]) == marker[:n]
	})
}

func (w *window) matchTail(b []byte, found *spans) bool {
	start := len(b)
	for {
		if start = bytes.LastIndexByte(b[:start], w.parts[0].before[0]); start <= 0 {
			return false
		}
		if w.match(b, start, found) == len(b) {
			break
		}
	}
	if last := b[start-1]; isSpace(last) || w.objectsOnly && last != '}' {
		return false
	}
	return !slices.ContainsFunc(w.lookalikes, func(marker string) bool {
		n := min(len(marker), start)
		return string(b[start-n:start]) == marker[len(marker)-n:]
	})
}
