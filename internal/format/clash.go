package format

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

// ErrWrapper is the clash of bare data with a value that holds its own expiry.
var ErrWrapper = errors.New("the value is a wrapper with an expiry, and the list writes the data alone")

var (
	errClashBinary   = errors.New("the value is binary, and the list's data is not")
	errClashNotJSON  = errors.New("the value is not JSON, and the list's data is")
	errClashEmbedded = errors.New("the stored data is JSON held in a string, and the list's is not")
	errClashTyped    = errors.New("the stored data names its Java class, and the list's does not")
)

// Clash returns an error if replacing stored by data would break a reader in a
// way that Read cannot tell: it sees only the wrapper, and some formats have none.
func (f *Format) Clash(stored, data []byte) error {
	if !f.bare() {
		return f.wrappedClash(stored, data)
	}
	if bytes.Equal(stored, data) {
		return nil
	}
	if isBinary(stored) {
		if isBinary(data) {
			return nil
		}
		return errClashBinary
	}
	stored, data = trimSpace(stored), trimSpace(data)
	if isNullMarker(stored) {
		return nil
	}
	valid, wrapper := inspect(stored)
	switch {
	case wrapper:
		_, own := ownEnvelope(stored)
		if _, alike := inspect(data); alike || own {
			return nil
		}
		return ErrWrapper
	case !isContainer(data):
		return nil
	case !valid:
		return ifJSON(data, errClashNotJSON)
	}
	return f.dressClash(stored, data)
}

// bare reports whether a value is its data alone.
func (f *Format) bare() bool {
	return f.raw || f.root.role == slotData && !f.embedded && !f.data.embedded
}

// ifJSON spares text that merely starts with a bracket.
func ifJSON(data []byte, err error) error {
	if checkJSON(data) != nil {
		return nil
	}
	return err
}

func isBinary(b []byte) bool { return bytes.IndexByte(b, 0) >= 0 || !utf8.Valid(b) }

// inspect reports whether b is JSON, and whether it looks like data beside an
// expiry. Only names count, so a row keeps its verdict when a column turns null.
func inspect(b []byte) (valid, wrapper bool) {
	switch at(b, 0) {
	case '{':
		return inspectObject(b)
	case '[':
		count, typed := 0, false
		valid = eachValue(b, func(_, value []byte) {
			count++
			if count == 1 {
				typed = value[0] == '"'
			} else if count == 2 && typed && value[0] == '{' { // ["class",{…}]
				_, wrapper = inspectObject(value)
			}
		}) == len(b)
		return valid, valid && wrapper && count == 2
	}
	valid = skipValue(b, 0, 0) == len(b)
	if valid && hasPrefix(b, `"{`) {
		_, wrapper = inspectObject(unquote(b))
	}
	return valid, wrapper
}

func inspectObject(b []byte) (valid, wrapper bool) {
	// A wrapper is small. An object with an id, or many fields, is a row.
	const maxWrapperFields = 6
	var keys, values [maxWrapperFields][]byte
	count, row := 0, false
	valid = eachValue(b, func(key, value []byte) {
		row = row || count == maxWrapperFields || string(key) == `"id"`
		if !row {
			keys[count], values[count] = key, value
			count++
		}
	}) == len(b)
	if !valid || row {
		return valid, false
	}
	data, expiry := count == 1, false
	for i := range count {
		name := simplify(string(unquote(keys[i])))
		data = data || namesData(name) || values[i][0] == '{'
		expiry = expiry || namesEnd(name) || (namesData(name) || namesMetadata(name)) && holdsEnd(values[i], namesData(name))
	}
	return true, data && expiry
}

// holdsEnd looks for an expiry one level down: in the metadata, or beside the
// data in a second wrapper.
func holdsEnd(b []byte, needData bool) bool {
	if b[0] == '[' { // ["class",{…}]
		eachValue(b, func(_, value []byte) { b = value })
	}
	if b[0] != '{' {
		return false
	}
	var data, expiry bool
	eachValue(b, func(key, _ []byte) {
		name := simplify(string(unquote(key)))
		data = data || namesData(name) || name == "createdtime"
		expiry = expiry || namesEnd(name)
	})
	return expiry && (data || !needData)
}
