package format

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/preheatd/preheatd/internal/format/rawjson"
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
	case rawjson.HasPrefix(stored, javaStreamMagic) && !rawjson.HasPrefix(data, javaStreamMagic) && (hasRow || shape.Content != Bytes):
		return errJavaStream
	case !isBinary(stored):
		return f.incompatibleText(rawjson.TrimSpace(stored), rawjson.TrimSpace(data), shape)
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
	case data == nil || isJSONContainer(data):
		return errNotJSONData
	}
	return nil
}

// IsMarker reports whether stored can be what an application caches for a missing row.
func (f *Format) IsMarker(stored []byte, shape Shape) bool {
	stored = rawjson.TrimSpace(stored)
	holdsNoRow := f.bare() && shape.Example != nil && (!rawjson.IsContainer(stored) || len(stored) == len("{}"))
	return holdsNoRow || isNullMarker(stored)
}

// bare reports whether a value is its data alone.
func (f *Format) bare() bool {
	return f.raw || f.root.role == slotData && !f.embedded && !f.data.embedded
}

// isJSONContainer is false for text that merely starts with a bracket.
func isJSONContainer(b []byte) bool { return rawjson.IsContainer(b) && rawjson.Check(b) == nil }

func isBinary(b []byte) bool { return bytes.IndexByte(b, 0) >= 0 || !utf8.Valid(b) }
