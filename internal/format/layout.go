package format

import (
	"errors"
	"slices"
)

// nullValue is how Spring's JSON serializer stores a cached null.
const nullValue = `{"@class":"org.springframework.cache.support.NullValue"}`

// layout is a template as Append writes it: slots, each after some literal
// bytes, and then a last literal.
type layout struct {
	parts []part
	end   string
}

type part struct {
	before string
	slot   *field
}

// spans holds the stored bytes of each slot; nil for one that is absent.
type spans [slotCount][]byte

func (f *Format) compileLayouts() error {
	f.row.add(f.root, nil, "")
	f.window = f.chooseWindow()
	switch {
	case f.data.omit:
		omitted, err := f.omittedField()
		if err != nil {
			return err
		}
		f.noRow.add(f.root, omitted, "")
	case f.data.nullValue:
		f.noRow.add(f.root, f.slots[slotData], nullValue)
	default:
		f.noRow.add(f.root, f.slots[slotData], "null")
	}
	return nil
}

// omittedField finds the field that a value without a row leaves out.
func (f *Format) omittedField() (*field, error) {
	var omitted *field
	for _, p := range f.omissible() {
		if f.data.omitKey == "" || f.data.omitKey == p.key {
			omitted = p
		}
	}
	if omitted == nil {
		return nil, errors.New("$data: omit needs a field that holds the data and no other slot")
	}
	return omitted, nil
}

// omissible lists the fields that hold the data and no other slot, outermost first.
func (f *Format) omissible() (fields []*field) {
	const otherSlots = (1<<slotCount - 1) &^ (1 << slotData)
	for p := f.root; p.role != slotData; {
		p = p.fields[slices.IndexFunc(p.fields, func(child *field) bool { return child.has(slotData) })]
		if p.parent.isObject() && p.holds&otherSlots == 0 {
			fields = append(fields, p)
		}
	}
	return fields
}

// add lays p out, with marker in place of the field gone; "" leaves it out.
func (l *layout) add(p, gone *field, marker string) {
	switch {
	case p == gone:
		l.end += marker
	case p.role == roleConstant || p.role == roleAny:
		l.end += string(p.literal)
	case p.role != roleContainer:
		l.parts, l.end = append(l.parts, part{l.end, p}), ""
	default:
		l.end += string(p.text[:1])
		separator := ""
		for _, child := range p.fields {
			if child == gone && marker == "" || child.role == roleAny && child.literal == nil {
				continue
			}
			l.end += separator
			separator = ","
			if p.isObject() {
				l.end += quote(child.key) + ":"
			}
			l.add(child, gone, marker)
		}
		l.end += string(p.text[len(p.text)-1:])
	}
}

// match follows the layout from b[i] and returns the offset after it, or a
// negative number if b is laid out otherwise.
func (l *layout) match(b []byte, i int, found *spans) int {
	for _, part := range l.parts {
		start := skipLiteral(b, i, part.before)
		if start < 0 {
			return start
		}
		if i = skipValue(b, start, 0); i < 0 {
			return i
		}
		if r := part.slot.role; r < slotCount {
			found[r] = b[start:i:i]
		}
	}
	return skipLiteral(b, i, l.end)
}
