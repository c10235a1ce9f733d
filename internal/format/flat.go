package format

import (
	"errors"
	"slices"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// nullValue is how Spring's JSON serializer stores a cached null.
const nullValue = `{"@class":"org.springframework.cache.support.NullValue"}`

// flatTemplate is a template as Append writes it: slots, each after some literal
// bytes, and then a last literal.
type flatTemplate struct {
	parts []part
	end   string
}

type part struct {
	before string
	slot   *field
}

// spans holds the stored bytes of each slot; nil for one that is absent.
type spans [slotCount][]byte

func (f *Format) flatten() error {
	replaced, marker := f.slots[slotData], "null"
	switch {
	case f.data.nullValue:
		marker = nullValue
	case f.data.omit:
		omissible := slices.DeleteFunc(f.omissible(), func(p *field) bool { return f.data.omitKey != "" && f.data.omitKey != p.Key })
		if len(omissible) == 0 {
			return errors.New("$data: omit needs a field that holds the data and no other slot")
		}
		replaced, marker = omissible[len(omissible)-1], ""
	}
	f.row.add(f.root, nil, "")
	f.noRow.add(f.root, replaced, marker)
	data := slices.IndexFunc(f.row.parts, func(p part) bool { return p.slot.role == slotData })
	f.head = flatTemplate{f.row.parts[:data], f.row.parts[data].before}
	f.probe = f.newProbe()
	return nil
}

// omissible lists the fields that hold the data and no other slot, outermost first.
func (f *Format) omissible() (fields []*field) {
	for p := f.root; p.role != slotData; {
		p = p.fields[slices.IndexFunc(p.fields, func(child *field) bool { return child.has(slotData) })]
		if p.Parent.IsObject() && p.holds&allSlots == 1<<slotData {
			fields = append(fields, p)
		}
	}
	return fields
}

// add appends p, with marker in place of the field replaced; "" leaves it out.
func (t *flatTemplate) add(p, replaced *field, marker string) {
	switch {
	case p == replaced:
		t.end += marker
	case p.role == roleConstant || p.role == roleAny:
		t.end += string(p.literal)
	case p.role != roleContainer:
		t.parts, t.end = append(t.parts, part{t.end, p}), ""
	default:
		t.end += string(p.Text[:1])
		separator := ""
		for _, child := range p.fields {
			if child == replaced && marker == "" || child.role == roleAny && len(child.literal) == 0 {
				continue
			}
			t.end += separator
			separator = ","
			if p.IsObject() {
				t.end += rawjson.Quote(child.Key) + ":"
			}
			t.add(child, replaced, marker)
		}
		t.end += string(p.Text[len(p.Text)-1:])
	}
}

// match follows the template from b[i] and returns the offset after it, or a
// negative number if b departs from it.
func (t *flatTemplate) match(b []byte, i int, found *spans) int {
	for _, part := range t.parts {
		start := rawjson.SkipLiteral(b, i, part.before)
		if start < 0 {
			return start
		}
		if i = rawjson.SkipValue(b, start, 0); i < 0 {
			return i
		}
		if r := part.slot.role; r < slotCount {
			found[r] = b[start:i:i]
		}
	}
	return rawjson.SkipLiteral(b, i, t.end)
}
