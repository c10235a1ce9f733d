package format

import "bytes"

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
	if at(b, 0) == '"' && isContainer(b[1:]) {
		return inString
	}
	for i := 0; ; {
		opening := at(b, i)
		i = skipSpace(b, min(i+1, len(b)))
		switch {
		case opening == '{' && (hasPrefix(b[i:], `"@class"`) || hasPrefix(b[i:], `"@type"`)):
			return typed
		case opening != '[':
			return unwrapped
		case at(b, i) == '"' && startsWrapperArray(b[i:]):
			return typed
		}
	}
}

// startsWrapperArray reports whether b is a class name, a comma and a container.
func startsWrapperArray(b []byte) bool {
	end := skipString(b, 0)
	if end < 0 {
		return false
	}
	if dot := bytes.LastIndexByte(b[:end], '.'); dot < 0 || b[dot+1] < 'A' || b[dot+1] > 'Z' {
		return false
	}
	comma := skipSpace(b, end)
	return at(b, comma) == ',' && isContainer(b[skipSpace(b, comma+1):])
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
	if !isContainer(data) {
		return nil
	}
	switch f.undeclaredWrapping(old) {
	case inString:
		if _, err := embeddedJSON(old); err == nil {
			return ifJSON(data, errEmbeddedData)
		}
	case typed:
		// jsonb puts short keys first, so the class may come late.
		names := wrappingOf(data) == typed || bytes.Contains(data, []byte(`"@class":`)) || bytes.Contains(data, []byte(`"@type":`))
		emptied := string(data) == "[]" && old[0] == '[' && at(old, skipSpace(old, 1)) != '"'
		if !names && !emptied {
			return ifJSON(data, errTypedData)
		}
	}
	return nil
}

// incompatibleWrapped is Incompatible for a format that has something around its data.
func (f *Format) incompatibleWrapped(stored, data []byte) error {
	if !f.mayBeWrapped(stored) {
		return nil
	}
	value, err := f.readJSON(stored)
	if err != nil {
		return nil // it is foreign already, or ours from before the format changed
	}
	if value.Writer == Preheatd || bytes.HasSuffix(stored, []byte(wrappingMark)) {
		return nil
	}
	return f.losesWrapping(value.Data, trimSpace(data))
}

// mayBeWrapped spares most values a second Read, by going straight to their data.
func (f *Format) mayBeWrapped(stored []byte) bool {
	if f.embedded || f.data.embedded {
		return bytes.Contains(stored, []byte(`\"@`)) || bytes.Contains(stored, []byte(`[\"`)) || bytes.Contains(stored, []byte(`\\\"`))
	}
	i := 0
	for _, part := range f.row.parts {
		if i = skipLiteral(stored, i, part.before); i < 0 {
			break
		}
		if part.slot.role == slotData {
			return f.undeclaredWrapping(stored[skipSpace(stored, i):]) != unwrapped
		}
		if i = skipValue(stored, i, 0); i < 0 {
			break
		}
	}
	return true
}
