package hotkeys

import "strings"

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
