package rawjson

import (
	"fmt"
	"strings"
)

const (
	// maxFields lets a reader track the members of a template's object in one word.
	maxFields      = 64
	maxTreeDepth   = 16
	maxTreeMembers = 2048 // above the 1664 columns that a Postgres row can have
	maxTreeNodes   = 1 << 15
)

// Node is a JSON value with its members in order. Templates and learning use it;
// values on the hot path are never made into trees.
type Node struct {
	Key     string // "" in an array
	Text    []byte
	Parent  *Node
	depth   int
	Members []*Node
	cut     bool // too deep or too wide: Members is incomplete
}

// Parse takes JSON that Check has accepted. It goes level by level, so that
// large data cannot use up the limit before the wrapper around it is complete.
func Parse(text []byte) *Node {
	root := &Node{Text: TrimSpace(text)}
	queue := []*Node{root}
	for i := 0; i < len(queue); i++ {
		n := queue[i]
		if !IsContainer(n.Text) {
			continue
		}
		room := min(maxTreeMembers, maxTreeNodes-len(queue))
		if n.IsArray() {
			room = min(room, maxFields)
		}
		EachValue(n.Text, func(key, value []byte) {
			if n.depth == maxTreeDepth || len(n.Members) == room {
				n.cut = true
				return
			}
			member := &Node{Text: value, Parent: n, depth: n.depth + 1}
			if key != nil {
				member.Key = string(Unquote(key))
			}
			n.Members = append(n.Members, member)
		})
		queue = append(queue, n.Members...)
	}
	return root
}

func (n *Node) IsObject() bool { return n.Text[0] == '{' }
func (n *Node) IsArray() bool  { return n.Text[0] == '[' }

// Str returns the text of a string, and "" for any other value.
func (n *Node) Str() string {
	if n.Text[0] != '"' {
		return ""
	}
	return string(Unquote(n.Text))
}

func (n *Node) Member(key string) *Node {
	for _, m := range n.Members {
		if m.Key == key {
			return m
		}
	}
	return nil
}

// CheckKeys returns an error if an object has a key twice.
func (n *Node) CheckKeys() error {
	for _, m := range n.Members {
		if n.IsObject() && n.Member(m.Key) != m {
			return fmt.Errorf("%s occurs twice", m.Path())
		}
	}
	return nil
}

// CheckTemplate returns an error if n cannot be a part of a template.
func (n *Node) CheckTemplate() error {
	if n.cut || len(n.Members) > maxFields {
		return fmt.Errorf("%s passes a template's limit of %d levels with %d fields each", n.Path(), maxTreeDepth, maxFields)
	}
	return n.CheckKeys()
}

// Walk visits n and, wherever visit returns true, the members below.
func (n *Node) Walk(visit func(*Node) bool) {
	if visit(n) {
		for _, m := range n.Members {
			m.Walk(visit)
		}
	}
}

// Path names n in a message.
func (n *Node) Path() string {
	var keys []string
	for ; n != nil; n = n.Parent {
		if n.Key != "" {
			keys = append([]string{n.Key}, keys...)
		}
	}
	if keys == nil {
		return "the top level"
	}
	return Quote(strings.Join(keys, "."))
}
