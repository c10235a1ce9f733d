package format

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// Difference is one place where two data differ. A side that lacks it is nil.
type Difference struct {
	Path string // such as "address.lines.0"; "" for the whole
	A, B []byte
}

// differenceDepth bounds the work: each level reads its part of the data again.
const differenceDepth = 4

// Differences returns the first places, up to limit, where [SameData] tells a from b.
func Differences(a, b []byte, limit int) []Difference {
	if rawjson.Check(a) == nil && rawjson.Check(b) == nil {
		return Difference{A: rawjson.TrimSpace(a), B: rawjson.TrimSpace(b)}.narrow(nil, limit, differenceDepth)
	}
	if bytes.Equal(a, b) {
		return nil
	}
	return []Difference{{A: a, B: b}}
}

func (d Difference) narrow(found []Difference, limit, depth int) []Difference {
	if len(found) == limit || rawjson.IsNull(d.A) && rawjson.IsNull(d.B) || SameData(d.A, d.B) {
		return found
	}
	before := len(found)
	if depth > 0 && rawjson.IsContainer(d.A) && rawjson.At(d.A, 0) == rawjson.At(d.B, 0) {
		namesA, inA := membersOf(d.A)
		namesB, inB := membersOf(d.B)
		onlyB := slices.DeleteFunc(namesB, func(name string) bool { return inA[name] != nil })
		for _, name := range append(namesA, onlyB...) {
			member := Difference{Path: name, A: inA[name], B: inB[name]}
			if d.Path != "" {
				member.Path = d.Path + "." + name
			}
			found = member.narrow(found, limit, depth-1)
		}
	}
	if len(found) == before {
		found = append(found, d)
	}
	return found
}

// membersOf names an object's values by key, and an array's by index.
func membersOf(b []byte) (names []string, values map[string][]byte) {
	values = map[string][]byte{}
	rawjson.EachValue(b, func(key, value []byte) {
		name := strconv.Itoa(len(names))
		if b[0] == '{' {
			name = string(rawjson.Unquote(key))
		}
		names, values[name] = append(names, name), value
	})
	return names, values
}
