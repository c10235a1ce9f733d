package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

var errNoSlots = errors.New("the value has neither the format's data nor its expiry")

// pathReader reads a value that has the template's fields in any order and spacing.
type pathReader struct {
	b     []byte
	found spans
	err   error
}

func (f *Format) findByPath(b []byte) (spans, error) {
	r := pathReader{b: b}
	end := r.read(f.root, rawjson.SkipSpace(b, 0))
	if end == rawjson.Rejected {
		// Broken JSON is the more useful thing to report.
		return spans{}, cmp.Or(rawjson.Check(b), r.err)
	}
	if r.found[slotData] == nil && r.found[slotExpiry] == nil && r.found[slotCreated] == nil {
		return spans{}, cmp.Or(rawjson.CheckEnd(b, end), errNoSlots)
	}
	return r.found, rawjson.CheckEnd(b, end)
}

func (r *pathReader) reject(p *field, problem string) int {
	r.err = fmt.Errorf("%s %s", p.Path(), problem)
	return rawjson.Rejected
}

func (r *pathReader) read(p *field, start int) int {
	if p.role == roleContainer && rawjson.At(r.b, start) == p.Text[0] {
		end := r.readMembers(p, start)
		if end != rawjson.Rejected {
			return end
		}
		// NullValue is an object too, and may stand for one that holds the data.
		if end = rawjson.SkipValue(r.b, start, 0); end >= 0 && p.standsForNull(r.b[start:end]) {
			return end
		}
		return rawjson.Rejected
	}
	end := rawjson.SkipValue(r.b, start, 0)
	if end < 0 {
		return end
	}
	value := r.b[start:end:end]
	switch {
	case p.role < slotCount:
		r.found[p.role] = value
	case p.role == roleConstant && !SameData(value, p.literal):
		return r.reject(p, "differs from the format's constant")
	case p.role == roleContainer && !p.standsForNull(value):
		return r.reject(p, "is not the kind of JSON value that the format has there")
	}
	return end
}

func (p *field) standsForNull(value []byte) bool { return p.optional() && isNoRow(value) }

func (r *pathReader) readMembers(p *field, start int) int {
	var seen uint64
	count := 0
	end := rawjson.EachMember(r.b, start, 0, func(key []byte, start int) int {
		index := count
		count++
		if key != nil {
			name := rawjson.Unquote(key)
			index = slices.IndexFunc(p.fields, func(child *field) bool { return child.Key == string(name) })
		}
		if index < 0 || index >= len(p.fields) {
			return r.reject(p, "has a field that the format lacks")
		}
		if seen&(1<<index) != 0 {
			return r.reject(p.fields[index], "occurs twice")
		}
		seen |= 1 << index
		return r.read(p.fields[index], start)
	})
	if end < 0 {
		return end
	}
	if p.IsArray() && count < len(p.fields) {
		return r.reject(p, "has fewer elements than the format's")
	}
	for index, child := range p.fields {
		if seen&(1<<index) == 0 && !child.optional() {
			return r.reject(child, "is missing")
		}
	}
	return end
}
