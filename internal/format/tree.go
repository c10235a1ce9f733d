package format

import "strings"

const (
	maxTreeDepth   = 16
	maxTreeMembers = 2048 // above the 1664 columns that a Postgres row can have
	maxTreeNodes   = 1 << 15
)

// node is a JSON value with its members in order. Templates and Learn use it;
// values on the hot path are never made into trees.
type node struct {
	key     string // "" in an array
	text    []byte
	parent  *node
	depth   int
	members []*node
	cut     bool // too deep or too wide: members is incomplete
}

// parseTree takes JSON that checkJSON has accepted. It goes level by level, so that
// large data cannot use up the limit before the wrapper around it is complete.
func parseTree(text []byte) *node {
	root := &node{text: trimSpace(text)}
	queue := []*node{root}
	for i := 0; i < len(queue); i++ {
		n := queue[i]
		if !isContainer(n.text) {
			continue
		}
		room := min(maxTreeMembers, maxTreeNodes-len(queue))
		if n.isArray() {
			room = min(room, maxFields)
		}
		eachValue(n.text, func(key, value []byte) {
			if n.depth == maxTreeDepth || len(n.members) == room {
				n.cut = true
				return
			}
			member := &node{text: value, parent: n, depth: n.depth + 1}
			if key != nil {
				member.key = string(unquote(key))
			}
			n.members = append(n.members, member)
		})
		queue = append(queue, n.members...)
	}
	return root
}

func (n *node) isObject() bool { return n.text[0] == '{' }
func (n *node) isArray() bool  { return n.text[0] == '[' }

// str returns the text of a string, and "" for any other value.
func (n *node) str() string {
	if n.text[0] != '"' {
		return ""
	}
	return string(unquote(n.text))
}

func (n *node) member(key string) *node {
	for _, m := range n.members {
		if m.key == key {
			return m
		}
	}
	return nil
}

// repeatedKey returns a member whose key an earlier member has too.
func (n *node) repeatedKey() *node {
	for _, m := range n.members {
		if n.isObject() && n.member(m.key) != m {
			return m
		}
	}
	return nil
}

// walk visits n and, wherever visit returns true, the members below.
func (n *node) walk(visit func(*node) bool) {
	if visit(n) {
		for _, m := range n.members {
			m.walk(visit)
		}
	}
}

// name is the nearest key at or above n, so that ["java.util.Date",1] names its 1.
func (n *node) name() string {
	for n.key == "" && n.parent != nil {
		n = n.parent
	}
	return n.key
}

// path names n in a message.
func (n *node) path() string {
	var keys []string
	for ; n != nil; n = n.parent {
		if n.key != "" {
			keys = append([]string{n.key}, keys...)
		}
	}
	if keys == nil {
		return "the top level"
	}
	return quote(strings.Join(keys, "."))
}
