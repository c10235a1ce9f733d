package learn

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/fieldname"
	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// javaClass matches a qualified class name, the first element of a wrapper array.
var javaClass = regexp.MustCompile(`^([a-z_][\w$]*\.)+[A-Z][\w$]*$`)

// isWrapperArray recognises ["class",value].
func isWrapperArray(n *rawjson.Node) bool {
	return n != nil && n.IsArray() && len(n.Members) == 2 && javaClass.MatchString(n.Members[0].Str())
}

// isWrapped reports whether n is the value of a wrapper array.
func isWrapped(n *rawjson.Node) bool { return isWrapperArray(n.Parent) && n.Parent.Members[1] == n }

// unwrap takes a wrapper array apart, and returns any other value as it is.
func unwrap(n *rawjson.Node) (class string, value *rawjson.Node) {
	if isWrapperArray(n) {
		return n.Members[0].Str(), n.Members[1]
	}
	return "", n
}

// unembed gives the object or array that a string holds, or else n itself.
func unembed(n *rawjson.Node) *rawjson.Node {
	if inner, err := rawjson.Embedded(n.Text); err == nil && rawjson.IsContainer(inner) {
		return rawjson.Parse(inner)
	}
	return n
}

func isClassField(n *rawjson.Node) bool {
	return (n.Key == "@class" || n.Key == "@type") && n.Str() != ""
}

// findData returns the part of the value that stands for the row.
func (l *learner) findData() (data *rawjson.Node, err error) {
	for _, named := range append(format.Names(), format.Named{Template: resiCacheTemplate}) {
		if value, err := l.read(named.Template, l.root.Text); err == nil && value.Data == nil {
			return nil, errNoRow
		} else if err == nil && value.Expiry != 0 {
			l.known = named
			break
		}
	}
	if l.ValueColumn == "" {
		data, err = l.findRow()
	} else {
		data, err = l.findValue()
	}
	if err != nil {
		return nil, err
	}
	if value, _ := plain.Read(data.Text); value.Data == nil {
		return nil, errNoRow
	}
	if isWrapped(data) {
		return data.Parent, nil // a null has no wrapper, so the wrapper belongs to the data
	}
	return data, nil
}

// best returns the node with the highest score above 0, or nil.
func (l *learner) best(score func(*rawjson.Node) int) (*rawjson.Node, error) {
	var first, second *rawjson.Node
	top := 0
	l.root.Walk(func(n *rawjson.Node) bool {
		if s := score(n); s > top {
			first, second, top = n, nil, s
		} else if s == top && s > 0 {
			second = n
		}
		return true
	})
	if second != nil {
		return nil, bothCouldBe("data", first, second)
	}
	return first, nil
}

// findRow looks for the object whose fields are most like the query's columns.
func (l *learner) findRow() (*rawjson.Node, error) {
	names := map[string]bool{}
	for _, column := range l.Columns {
		names[fieldname.Simplify(column.Name)] = true
	}
	data, err := l.best(func(n *rawjson.Node) (score int) {
		if n.Parent != nil && n.Parent.IsArray() && n.Parent.Members[0] != n && n.Parent.Members[0].IsObject() {
			return 0 // the first row of a list speaks for the others
		}
		return fieldScore(n, names)
	})
	switch {
	case err != nil:
		return nil, err
	case data == nil:
		return nil, errors.New("no object in the value has the query's columns: choose a key that holds a row, or set a value column if the data is one column")
	case data.Parent != nil && data.Parent.IsArray() && data.Parent.Members[0] == data && !slices.ContainsFunc(data.Parent.Members, l.isTime):
		return nil, errors.New("the value holds a list of rows: build it with json_agg and make that the value column")
	}
	return data, nil
}

// fieldScore counts the fields of an object that are among names. Between equals,
// the object with no other fields wins.
func fieldScore(n *rawjson.Node, names map[string]bool) (score int) {
	exact := 1
	for _, member := range unembed(n).Members {
		if member.Key != "" && names[fieldname.Simplify(member.Key)] {
			score += 2
		} else if !isClassField(member) {
			exact = 0
		}
	}
	if score == 0 {
		return 0
	}
	return score + exact
}

// findValue looks for the value column: by its content, by its fields, and, as the
// live value may be stale, by the names that wrappers use.
func (l *learner) findValue() (*rawjson.Node, error) {
	if l.known.Template != "" {
		return l.follow(l.knownSlots("$data")[0]), nil
	}
	want, err := l.encode(plainTemplate, l.Cells)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	if rawjson.At(want, 0) == '{' {
		for _, member := range rawjson.Parse(want).Members {
			names[fieldname.Simplify(member.Key)] = true
		}
	}
	for _, score := range []func(*rawjson.Node) int{
		func(n *rawjson.Node) int { return contentScore(n, want) },
		func(n *rawjson.Node) int { return fieldScore(n, names) },
		func(n *rawjson.Node) int { return l.nameScore(n, names) },
	} {
		if data, err := l.best(score); data != nil || err != nil {
			return data, err
		}
	}
	return l.onlyCandidate()
}

// knownSlots returns the slots of the known format that start with prefix.
func (l *learner) knownSlots(prefix string) (slots []*rawjson.Node) {
	rawjson.Parse([]byte(l.known.Template)).Walk(func(n *rawjson.Node) bool {
		if strings.HasPrefix(n.Str(), prefix) {
			slots = append(slots, n)
		}
		return true
	})
	return slots
}

// follow returns the part of the value that is where slot is in its template, or nil.
func (l *learner) follow(slot *rawjson.Node) *rawjson.Node {
	if slot.Parent == nil {
		return l.root
	}
	return l.follow(slot.Parent).Member(slot.Key)
}

func contentScore(n *rawjson.Node, want []byte) int {
	// Spacing and escapes do not change the length by more than this.
	const spread = 16
	text := unembed(n).Text
	if want == nil || len(want) > spread*len(text) || !format.SameData(text, want) && !format.SameData(n.Text, want) {
		return 0
	}
	if fieldname.IsData(nameOf(n)) {
		return 2
	}
	return 1
}

// nameScore favours the innermost of nested fields with names such as "data", unless
// the query's own JSON has such a field.
func (l *learner) nameScore(n *rawjson.Node, names map[string]bool) (depth int) {
	if name := fieldname.Simplify(n.Key); names[name] || !fieldname.IsData(name) && name != fieldname.Simplify(l.ValueColumn) {
		return 0
	}
	for ; n.Parent != nil; n = n.Parent {
		if n.Parent.IsArray() && !isWrapped(n) {
			return 0 // a field of an element of the data
		}
		depth++
	}
	return depth
}

// onlyCandidate takes the one field beside the times, or the whole of a value with none.
func (l *learner) onlyCandidate() (*rawjson.Node, error) {
	// A raw list of numbers finds fault with no JSON but a wrapper.
	if !slices.ContainsFunc(l.root.Members, l.isTime) && raw.Incompatible(l.root.Text, []byte("0"), format.Shape{}) == nil {
		return l.root, nil
	}
	others := filter(l.root.Members, func(n *rawjson.Node) bool { return !l.isTime(n) && !fieldname.IsExpiry(nameOf(n)) })
	if len(others) != 1 {
		return nil, ambiguous("nothing in it equals the value column; choose a key that is up to date")
	}
	return others[0], nil
}
