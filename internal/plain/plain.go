// Package plain makes text from outside safe to print: no control characters, no passwords.
package plain

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text escapes control characters, except line feeds and tabs, and bytes that
// are not UTF-8. JSON from encoding/json keeps its meaning.
func Text(s string) string {
	return escape(s, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

// Line is [Text] for a value within a line, which it can neither break nor reorder.
func Line(s string) string {
	return escape(s, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) })
}

func escape(s string, unsafe func(rune) bool) string {
	var out strings.Builder
	out.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case !unsafe(r):
			out.WriteString(s[:size])
		case r == '\n':
			out.WriteString(`\n`)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
		s = s[size:]
	}
	return out.String()
}

// Clip returns at most limit bytes of s, and cuts no character in two.
func Clip(s string, limit int) (start string, clipped bool) {
	if len(s) <= limit {
		return s, false
	}
	for back := 0; back < utf8.UTFMax-1 && limit > 0 && !utf8.RuneStart(s[limit]); back++ {
		limit--
	}
	return s[:limit], true
}

// Brief is [Line] for at most limit bytes of s, with a mark where it was cut.
func Brief(s string, limit int) string {
	start, clipped := Clip(s, limit)
	if clipped {
		start += "…"
	}
	return Line(start)
}

var (
	urlPassword     = regexp.MustCompile(`(://[^:/\s]*:)\S*@`)
	settingPassword = regexp.MustCompile(`(?i)(password\s*=\s*)('(\\.|[^'\\])*'|[^\s&"]+)`)
)

// WithoutPasswords masks them in URLs and connection strings, such as one that
// was typed in the wrong place and is quoted back by an error.
func WithoutPasswords(s string) string {
	return settingPassword.ReplaceAllString(urlPassword.ReplaceAllString(s, "${1}xxxxx@"), "${1}xxxxx")
}
