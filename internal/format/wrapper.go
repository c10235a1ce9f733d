package format

import (
	"github.com/preheatd/preheatd/internal/format/fieldname"
	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// inspect reports whether b is JSON, and whether it looks like data beside an
// expiry. Only names count, so a row keeps its verdict when a column turns null.
func inspect(b []byte) (valid, wrapper bool) {
	switch rawjson.At(b, 0) {
	case '{':
		return inspectObject(b)
	case '[':
		count, typed := 0, false
		valid = rawjson.EachValue(b, func(_, value []byte) {
			count++
			if count == 1 {
				typed = value[0] == '"'
			} else if count == 2 && typed && value[0] == '{' { // ["class",{…}]
				_, wrapper = inspectObject(value)
			}
		}) == len(b)
		return valid, valid && wrapper && count == 2
	}
	valid = rawjson.SkipValue(b, 0, 0) == len(b)
	if valid && rawjson.HasPrefix(b, `"{`) {
		_, wrapper = inspectObject(rawjson.Unquote(b))
	}
	return valid, wrapper
}

func inspectObject(b []byte) (valid, wrapper bool) {
	// A wrapper is small. An object with an id, or many fields, is a row.
	const maxWrapperFields = 6
	var keys, values [maxWrapperFields][]byte
	count, row := 0, false
	valid = rawjson.EachValue(b, func(key, value []byte) {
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
		name := fieldname.Simplify(string(rawjson.Unquote(keys[i])))
		data = data || fieldname.IsData(name) || values[i][0] == '{'
		expiry = expiry || fieldname.IsExpiry(name) || (fieldname.IsData(name) || fieldname.IsMetadata(name)) && holdsExpiry(values[i], fieldname.IsData(name))
	}
	return true, data && expiry
}

// holdsExpiry looks for an expiry one level down: in the metadata, or beside the
// data in a second wrapper.
func holdsExpiry(b []byte, needData bool) bool {
	if b[0] == '[' { // ["class",{…}]
		rawjson.EachValue(b, func(_, value []byte) { b = value })
	}
	if b[0] != '{' {
		return false
	}
	var data, expiry bool
	rawjson.EachValue(b, func(key, _ []byte) {
		name := fieldname.Simplify(string(rawjson.Unquote(key)))
		data = data || fieldname.IsData(name) || name == "createdtime"
		expiry = expiry || fieldname.IsExpiry(name)
	})
	return expiry && (data || !needData)
}
