package format

import (
	"errors"
	"regexp"
)

// javaClass matches a qualified class name, the first element of a wrapper array.
var javaClass = regexp.MustCompile(`^([a-z_][\w$]*\.)+[A-Z][\w$]*$`)

// unwrap takes ["class",value] apart, and returns any other value as it is.
func unwrap(n *node) (class string, value *node) {
	if n.isArray() && len(n.members) == 2 && javaClass.MatchString(n.members[0].str()) {
		return n.members[0].str(), n.members[1]
	}
	return "", n
}

// unembed gives the object or array that a string holds, or else n itself.
func unembed(n *node) *node {
	if inner, err := embeddedJSON(n.text); err == nil && isContainer(inner) {
		return parseTree(inner)
	}
	return n
}

func isClassField(n *node) bool { return isAny(n.key, "@class", "@type") && n.str() != "" }

// findData returns the part of the value that stands for the row.
func (l *learner) findData() (data *node, err error) {
	if l.relative != nil {
		if value, _ := l.relative.readJSON(l.root.text); value.Data == nil {
			return nil, errLiveHasNoRow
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
	if isNoRow(data.text) {
		return nil, errLiveHasNoRow
	}
	if parent := data.parent; parent != nil {
		if _, inner := unwrap(parent); inner == data {
			return parent, nil // a null has no wrapper, so the wrapper belongs to the data
		}
	}
	return data, nil
}

// best returns the node with the highest score above 0, or nil.
func (l *learner) best(score func(*node) int) (*node, error) {
	var first, second *node
	top := 0
	l.root.walk(func(n *node) bool {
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
func (l *learner) findRow() (*node, error) {
	names := map[string]bool{}
	for _, column := range l.Columns {
		names[simplify(column.Name)] = true
	}
	data, err := l.best(func(n *node) (score int) {
		if n.parent != nil && n.parent.isArray() && n.parent.members[0] != n && n.parent.members[0].isObject() {
			return 0 // the first row of a list speaks for the others
		}
		return likeness(n, names)
	})
	switch {
	case err != nil:
		return nil, err
	case data == nil:
		return nil, errors.New("no object in the value has the query's columns: choose a key that holds a row, or set a value column if the data is one column")
	case data.parent != nil && data.parent.isArray() && data.parent.members[0] == data && !l.holdsTime(data.parent):
		return nil, errors.New("the value holds a list of rows: build it with json_agg and make that the value column")
	}
	return data, nil
}

// likeness counts the fields of an object that are among names. Between equals,
// the object with no other fields wins.
func likeness(n *node, names map[string]bool) (score int) {
	exact := 1
	for _, member := range unembed(n).members {
		if member.key != "" && names[simplify(member.key)] {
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

func (l *learner) holdsTime(n *node) bool {
	for _, member := range n.members {
		if _, _, ok := plausibleTime(member); ok {
			return true
		}
	}
	return false
}

// findValue looks for the value column: by its content, by its fields, and, as the
// live value may be stale, by the names that wrappers use.
func (l *learner) findValue() (*node, error) {
	if l.relative != nil {
		return l.root.follow(l.relative.slots[slotData].node), nil
	}
	plain, err := compile(`"$data"`, l.zone)
	if err != nil {
		return nil, err
	}
	want, err := l.encode(plain)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	if at(want, 0) == '{' {
		for _, member := range parseTree(want).members {
			names[simplify(member.key)] = true
		}
	}
	for _, score := range []func(*node) int{
		func(n *node) int { return sameness(n, want) },
		func(n *node) int { return likeness(n, names) },
		func(n *node) int { return l.nameScore(n, names) },
	} {
		if data, err := l.best(score); data != nil || err != nil {
			return data, err
		}
	}
	return l.soleCandidate()
}

// follow returns the node that has the same keys above it as like has in its own tree.
func (n *node) follow(like *node) *node {
	if like.parent == nil {
		return n
	}
	return n.follow(like.parent).member(like.key)
}

func sameness(n *node, want []byte) int {
	// Spacing and escapes do not change the length by more than this.
	const spread = 16
	text := unembed(n).text
	if want == nil || len(want) > spread*len(text) || !SameData(text, want) && !SameData(n.text, want) {
		return 0
	}
	if namesData(simplify(n.name())) {
		return 2
	}
	return 1
}

// nameScore favours the innermost of nested fields with names such as "data", unless
// the query's own JSON has such a field.
func (l *learner) nameScore(n *node, names map[string]bool) (depth int) {
	if name := simplify(n.key); names[name] || !namesData(name) && name != simplify(l.ValueColumn) {
		return 0
	}
	for ; n.parent != nil; n = n.parent {
		if _, inner := unwrap(n.parent); n.parent.isArray() && inner != n {
			return 0 // a field of an element of the data
		}
		depth++
	}
	return depth
}

// soleCandidate takes the one field beside the times, or the whole of a value with none.
func (l *learner) soleCandidate() (*node, error) {
	if !l.holdsTime(l.root) {
		if _, wrapper := inspect(l.root.text); !wrapper {
			return l.root, nil
		}
	}
	var others []*node
	for _, member := range l.root.members {
		if _, _, ok := plausibleTime(member); !ok && !namesEnd(simplify(member.key)) {
			others = append(others, member)
		}
	}
	if len(others) != 1 {
		return nil, ambiguous("nothing in it equals the value column; choose a key that is up to date")
	}
	return others[0], nil
}
