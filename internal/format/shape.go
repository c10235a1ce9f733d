package format

import (
	"bytes"
	"slices"

	"github.com/preheatd/preheatd/internal/format/fieldname"
	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// Content is what kind of bytes a list's data is.
type Content uint8

// The contents. Only raw holds any but JSON.
const (
	JSON Content = iota
	Text
	Bytes
)

// Shape is what a list's data can be, whatever the row.
type Shape struct {
	Content Content
	Example []byte // a whole row with nothing in its fields; nil with a value column
}

// Shape describes the data that the encoder gives.
func (e *RowEncoder) Shape() (shape Shape) {
	switch kind := e.columns[0].kind; {
	case !e.single:
		shape.Example, _ = e.Append(nil, slices.Repeat([]Cell{{Null: true}}, len(e.columns)))
	case e.format.raw && kind == KindText:
		shape.Content = Text
	case e.format.raw && kind == KindBytes:
		shape.Content = Bytes
	}
	return shape
}

// Same reports whether a reader would get the same from both data.
func (s Shape) Same(a, b []byte) bool {
	return (a == nil) == (b == nil) && (bytes.Equal(a, b) || s.Content == JSON && SameData(a, b))
}

// couldHaveGiven reports whether stored, which has a wrapper's field names, is
// rather earlier data of the list. A wrapper has the data's fields further down.
func (s Shape) couldHaveGiven(stored, data []byte) bool {
	if _, alike := inspect(data); alike {
		return true
	}
	if rawjson.At(stored, 0) != '{' || data != nil && rawjson.At(data, 0) != '{' {
		return false
	}
	names, values := membersOf(stored)
	shared, nested := sharedFields(stored, data), 0
	if s.Example != nil {
		return shared == len(names)
	}
	for _, value := range values {
		nested = max(nested, sharedFields(value, data))
	}
	namedWrapper := len(names) == 1 || slices.ContainsFunc(names, func(name string) bool { return fieldname.IsData(fieldname.Simplify(name)) })
	return nested <= shared && (shared > 0 || !namedWrapper)
}

func sharedFields(a, b []byte) (shared int) {
	if rawjson.At(a, 0) != '{' || rawjson.At(b, 0) != '{' {
		return 0
	}
	names, _ := membersOf(a)
	_, values := membersOf(b)
	return len(slices.DeleteFunc(names, func(name string) bool { return values[name] == nil }))
}
