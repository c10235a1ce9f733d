package idfile

import (
	"strings"
	"unicode"

	"github.com/preheatd/preheatd/hotkeys"
)

// spelling is the set of the kinds of character in some ids. Each ASCII mark is a kind of its own.
type spelling uint64

const (
	digits spelling = 1 << iota
	noDigits
	capitals
	otherLetters
	otherMarks
	// The bits of asciiMarks follow.
)

const asciiMarks = " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

var plainSpelling = spellingOf("Aa1-_.:@/+=")

func spellingOf(id string) (s spelling) {
	for _, r := range id {
		switch {
		case unicode.IsDigit(r):
			s |= digits
		case unicode.IsUpper(r):
			s |= capitals
		case unicode.IsLetter(r):
			s |= otherLetters
		default:
			s |= otherMarks << (1 + strings.IndexRune(asciiMarks, r))
		}
	}
	if s&digits == 0 {
		s |= noDigits
	}
	return s
}

func (s spelling) fits(id string) bool { return spellingOf(id)&^s == 0 }

// misfits returns the first ids that do not fit, up to a sample's size.
func (s spelling) misfits(ids *hotkeys.IDSet) (found []string) {
	for i := 0; i < ids.Len() && len(found) < sampleSize; i++ {
		if id := ids.At(i); !s.fits(id) {
			found = append(found, id)
		}
	}
	return found
}
