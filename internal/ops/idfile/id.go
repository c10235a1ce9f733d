package idfile

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/preheatd/preheatd/hotkeys"
)

// isPadding covers spaces, and the invisible marks that copying leaves: byte
// order marks, zero-width spaces, direction marks, and DOS's end of file.
func isPadding(r rune) bool {
	return unicode.IsSpace(r) || r == '\x1a' || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
}

func trim(cell string) string { return strings.TrimFunc(cell, isPadding) }

// psql's rule and row count, and the fence around text copied from a chat.
var decoration = regexp.MustCompile("^(--[-+]*|\\(\\d+ rows?\\)|```[a-z]*)$")

func isDecoration(text string) bool {
	return text != "" && strings.IndexByte("-(`", text[0]) >= 0 && decoration.MatchString(text)
}

// unwrapFormula reads ="007", by which exports keep a spreadsheet off an id.
func unwrapFormula(cell string) string {
	if len(cell) > len(`=""`) && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`) {
		return cell[2 : len(cell)-1]
	}
	return cell
}

// checkID refuses an id that is too long, is not text, or has been rounded by a spreadsheet.
func checkID(id string) error {
	switch {
	case len(id) > hotkeys.MaxIDBytes:
		return fmt.Errorf("the id %s is longer than %d bytes; put one id on each line", excerpt(id), hotkeys.MaxIDBytes)
	case isNumber(id):
		return nil
	case strings.ContainsRune(id, utf8.RuneError):
		return fmt.Errorf("the id %s is not valid UTF-8; save the file as UTF-8", excerpt(id))
	case strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("the id %s holds a tab, line break or other control character; remove it", excerpt(id))
	case isRounded(id):
		return roundedError(id)
	}
	return nil
}

// With neither a decimal mark nor a plus, it is hexadecimal, as is 12e45678.
var scientific = regexp.MustCompile(`^[+-]?\d+([.,]\d+[eE]\+?|[eE]\+)\d{1,3}$`)

func isRounded(id string) bool { return strings.ContainsAny(id, ".,+") && scientific.MatchString(id) }

func roundedError(id string) error {
	return fmt.Errorf("%s is a number that a spreadsheet has rounded, so the id's digits are lost; %s", excerpt(id), exportAsText)
}

const exportAsText = "export the ids again, with their column formatted as text"

// A shape ranks text from the most like an id to the most like a title.
type shape int

const (
	number shape = iota // 42
	code                // 12:34, or a UUID
	word                // shops
	phrase              // Top 100 shops
)

func shapeOf(text string) shape {
	switch {
	case isNumber(text):
		return number
	case strings.ContainsFunc(text, unicode.IsSpace):
		return phrase
	case strings.ContainsFunc(text, isDigit):
		return code
	default:
		return word
	}
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isNumber(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && !strings.ContainsFunc(digits, func(r rune) bool { return !isDigit(r) })
}
