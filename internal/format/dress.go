package format

import "bytes"

// A dress is a way of holding data that its reader depends on, and that the
// wrapper around the data does not show.
type dress uint8

const (
	undressed dress = iota
	inString        // "{\"id\":7}"
	typed           // {"@class":"a.B",…}, ["a.B",{…}], or an array of either
)

// dressMark ends a value whose dress came from the list's own query, if the
// format has no version. The checksum in an expiry would pass one in 128 of an
// application's values for ours, and an edited query would then undress them.
const dressMark = " "

// dressOf looks only at the first bytes of JSON.
func dressOf(b []byte) dress {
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
			return undressed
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

// undeclaredDress is the dress of data, unless the format asks for it.
func (f *Format) undeclaredDress(data []byte) dress {
	d := dressOf(data)
	if d == typed && (f.data.class != "" || f.data.wrap != "") {
		return undressed
	}
	return d
}

// dressClash returns an error if data lacks the dress of old, which it would replace.
func (f *Format) dressClash(old, data []byte) error {
	if !isContainer(data) {
		return nil
	}
	switch f.undeclaredDress(old) {
	case inString:
		if _, err := embeddedJSON(old); err == nil {
			return ifJSON(data, errClashEmbedded)
		}
	case typed:
		// jsonb puts short keys first, so the class may come late.
		names := dressOf(data) == typed || bytes.Contains(data, []byte(`"@class":`)) || bytes.Contains(data, []byte(`"@type":`))
		emptied := string(data) == "[]" && old[0] == '[' && at(old, skipSpace(old, 1)) != '"'
		if !names && !emptied {
			return ifJSON(data, errClashTyped)
		}
	}
	return nil
}

// wrappedClash is Clash for a format that has something around its data.
func (f *Format) wrappedClash(stored, data []byte) error {
	if !f.mayBeDressed(stored) {
		return nil
	}
	value, err := f.readJSON(stored)
	if err != nil {
		return nil // it is foreign already, or ours from before the format changed
	}
	if f.slots[slotVersion] != nil && value.Own || bytes.HasSuffix(stored, []byte(dressMark)) && (value.Own || !f.HasExpiry()) {
		return nil
	}
	return f.dressClash(value.Data, trimSpace(data))
}

// mayBeDressed spares most values a second Read, by going straight to their data.
func (f *Format) mayBeDressed(stored []byte) bool {
	if f.embedded || f.data.embedded {
		return bytes.Contains(stored, []byte(`\"@`)) || bytes.Contains(stored, []byte(`[\"`)) || bytes.Contains(stored, []byte(`\\\"`))
	}
	i := 0
	for _, part := range f.row.parts {
		if i = skipLiteral(stored, i, part.before); i < 0 {
			break
		}
		if part.slot.role == slotData {
			return f.undeclaredDress(stored[skipSpace(stored, i):]) != undressed
		}
		if i = skipValue(stored, i, 0); i < 0 {
			break
		}
	}
	return true
}
