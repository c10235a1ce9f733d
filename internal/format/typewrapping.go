package format

import (
	"bytes"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// A typeWrapping is a way of holding data that its reader depends on, and that the
// wrapper around the data does not show.
type typeWrapping uint8

const (
	unwrapped typeWrapping = iota
	inString               // "{\"id\":7}"
	typed                  // {"@class":"a.B",…}, ["a.B",{…}], or an array of either
)

// wrappingMark ends a value whose wrapping came from the list's own query, if the
// format has no version. Without it, an edited query could not replace its own earlier values.
const wrappingMark = " "

// wrappingOf looks only at the first bytes of JSON.
func wrappingOf(b []byte) typeWrapping {
	if rawjson.At(b, 0) == '"' && rawjson.IsContainer(b[1:]) {
		return inString
	}
	for i := 0; ; {
		opening := rawjson.At(b, i)
		i = rawjson.SkipSpace(b, min(i+1, len(b)))
		switch {
		case opening == '{' && (rawjson.HasPrefix(b[i:], `"@class"`) || rawjson.HasPrefix(b[i:], `"@type"`)):
			return typed
		case opening != '[':
			return unwrapped
		case rawjson.At(b, i) == '"' && startsWrapperArray(b[i:]):
			return typed
		}
	}
}

// startsWrapperArray reports whether b is a class name, a comma and a container.
func startsWrapperArray(b []byte) bool {
	end := rawjson.SkipString(b, 0)
	if end < 0 {
		return false
	}
	if dot := bytes.LastIndexByte(b[:end], '.'); dot < 0 || b[dot+1] < 'A' || b[dot+1] > 'Z' {
		return false
	}
	comma := rawjson.SkipSpace(b, end)
	return rawjson.At(b, comma) == ',' && rawjson.IsContainer(b[rawjson.SkipSpace(b, comma+1):])
}

// undeclaredWrapping is the wrapping of data, unless the format asks for it.
func (f *Format) undeclaredWrapping(data []byte) typeWrapping {
	d := wrappingOf(data)
	if d == typed && (f.data.class != "" || f.data.wrap != "") {
		return unwrapped
	}
	return d
}

// losesWrapping returns an error if data lacks the wrapping of old, which it would replace.
func (f *Format) losesWrapping(old, data []byte) error {
	switch f.undeclaredWrapping(old) {
	case inString:
		if _, err := rawjson.Embedded(old); err == nil && isJSONContainer(data) {
			return errEmbeddedData
		}
	case typed:
		// jsonb puts short keys first, so the class may come late.
		names := wrappingOf(data) == typed || bytes.Contains(data, []byte(`"@class":`)) || bytes.Contains(data, []byte(`"@type":`))
		emptied := string(data) == "[]" && old[0] == '[' && rawjson.At(old, rawjson.SkipSpace(old, 1)) != '"'
		if !names && !emptied && isJSONContainer(data) {
			return errTypedData
		}
	}
	return nil
}

// incompatibleWrapped is Incompatible for a format that has something around its data.
func (f *Format) incompatibleWrapped(stored, data []byte) error {
	if !f.mayBeWrapped(stored) {
		return nil
	}
	// A value that cannot be read is foreign already, or ours from before the format changed.
	value, err := f.readJSON(stored)
	if err != nil || value.Writer == Preheatd || bytes.HasSuffix(stored, []byte(wrappingMark)) {
		return nil
	}
	return f.losesWrapping(value.Data, rawjson.TrimSpace(data))
}

// mayBeWrapped spares most values a second Read, by going straight to their data.
func (f *Format) mayBeWrapped(stored []byte) bool {
	if f.embedded || f.data.embedded {
		return bytes.Contains(stored, []byte(`\"@`)) || bytes.Contains(stored, []byte(`[\"`)) || bytes.Contains(stored, []byte(`\\\"`))
	}
	var found spans
	start := f.head.match(stored, 0, &found)
	return start < 0 || f.undeclaredWrapping(stored[rawjson.SkipSpace(stored, start):]) != unwrapped
}
