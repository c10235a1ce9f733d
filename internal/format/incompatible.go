package format

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

var (
	errWrapper      = errors.New("the value is a wrapper with an expiry, and the list writes the data alone")
	errJavaStream   = errors.New("the value is a serialized Java object")
	errBinaryData   = errors.New("the value is binary, and the list's data is not")
	errNotJSONData  = errors.New("the value is not JSON, and the list's data is")
	errEmbeddedData = errors.New("the stored data is JSON held in a string, and the list's is not")
	errTypedData    = errors.New("the stored data names its Java class, and the list's does not")
)

const javaStreamMagic = "\xac\xed\x00\x05"

// Incompatible returns an error if replacing stored by data would break a reader in a way
// that Read cannot tell: it sees only the wrapper, and some formats have none. data is nil for no row.
func (f *Format) Incompatible(stored, data []byte, shape Shape) error {
	hasRow := data != nil
	if !hasRow {
		data = shape.Example
	}
	switch {
	case !f.bare():
		return f.incompatibleWrapped(stored, data)
	case bytes.Equal(stored, data):
		return nil
	case hasPrefix(stored, javaStreamMagic) && !hasPrefix(data, javaStreamMagic) && (hasRow || shape.Content != Bytes):
		return errJavaStream
	case !isBinary(stored):
		return f.incompatibleText(trimSpace(stored), trimSpace(data), shape)
	case shape.Content == Bytes || isBinary(data):
		return nil
	}
	return errBinaryData
}

func (f *Format) incompatibleText(stored, data []byte, shape Shape) error {
	if isNullMarker(stored) {
		return nil
	}
	switch valid, wrapper := inspect(stored); {
	case wrapper:
		if _, own := ownEnvelope(stored); own || shape.couldHaveGiven(stored, data) {
			return nil
		}
		return errWrapper
	case valid:
		return f.losesWrapping(stored, data)
	case shape.Content != JSON:
		return nil
	case data == nil:
		return errNotJSONData
	case isContainer(data):
		return ifJSON(data, errNotJSONData)
	}
	return nil
}

// IsMarker reports whether stored can be what an application caches for a missing row.
func (f *Format) IsMarker(stored []byte, shape Shape) bool {
	stored = trimSpace(stored)
	holdsNoRow := f.bare() && shape.Example != nil && (!isContainer(stored) || len(stored) == len("{}"))
	return holdsNoRow || isNullMarker(stored)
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
