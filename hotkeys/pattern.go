package hotkeys

import "strings"

// Pattern is a Redis key in which one * stands for the id. Without a * it is a
// single key, whose id is the empty string.
type Pattern string

// Single reports whether the pattern is one key.
func (p Pattern) Single() bool { return !strings.Contains(string(p), "*") }

// Key returns the key of an id.
func (p Pattern) Key(id string) string { return p.Keys([]string{id})[0] }

// Keys returns the key of each id. They share one allocation.
func (p Pattern) Keys(ids []string) []string {
	prefix, suffix, _ := strings.Cut(string(p), "*")
	size := len(ids) * (len(prefix) + len(suffix))
	for _, id := range ids {
		size += len(id)
	}
	var all strings.Builder
	all.Grow(size)
	keys := make([]string, len(ids))
	for i, id := range ids {
		from := all.Len()
		all.WriteString(prefix)
		all.WriteString(id)
		all.WriteString(suffix)
		keys[i] = all.String()[from:]
	}
	return keys
}

// ID returns the id in key, if key fits the pattern.
func (p Pattern) ID(key string) (id string, fits bool) {
	prefix, suffix, hasID := strings.Cut(string(p), "*")
	if !hasID {
		return "", key == prefix
	}
	rest, hasPrefix := strings.CutPrefix(key, prefix)
	id, hasSuffix := strings.CutSuffix(rest, suffix)
	return id, hasPrefix && hasSuffix && id != ""
}

// Overlaps reports whether some key fits both patterns.
func (p Pattern) Overlaps(other Pattern) bool {
	if other.Single() {
		_, fits := p.ID(string(other))
		return fits
	}
	if p.Single() {
		return other.Overlaps(p)
	}
	head, tail, _ := strings.Cut(string(p), "*")
	otherHead, otherTail, _ := strings.Cut(string(other), "*")
	return (strings.HasPrefix(head, otherHead) || strings.HasPrefix(otherHead, head)) &&
		(strings.HasSuffix(tail, otherTail) || strings.HasSuffix(otherTail, tail))
}

// Specificity ranks the patterns that fit one key: the higher, the less of it is the id.
func (p Pattern) Specificity() int { return len(p) - strings.Count(string(p), "*") }

var globEscaper = strings.NewReplacer(`\`, `\\`, `?`, `\?`, `[`, `\[`)

// Glob is the pattern as Redis's SCAN takes it.
func (p Pattern) Glob() string { return globEscaper.Replace(string(p)) }
