package idfile

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	// A spreadsheet keeps 15 digits of a number, and shows zeros for the rest.
	keptDigits = 15
	// So many zeros there, and no other digit, are not chance.
	tellingZeros = 8
)

var (
	// 1,234 and 1 234; 1.234, but not an IP address; 12.0; '007.
	formattedNumber = regexp.MustCompile(`^(-?\d{1,3}(([,'’ \x{a0}\x{202f}]\d{3})+|(\.\d{3}){1,2})([.,]0+)?|-?\d+[.,]0+|'\d+)$`)
	remark          = regexp.MustCompile(`(?i)^((grand |sub)?totals?\b|sum$|(#|//|--) )`)
)

// numberAudit finds a spreadsheet's marks on a column of whole numbers. Each
// mark could be a real id, so they count only if no other kind of id is there.
type numberAudit struct {
	sawOther bool // an id that is neither a number nor a mark
	sawWord  bool // an id without a digit
	mark     error

	zeros      int // after the kept digits of long numbers
	sawPrecise bool
	zeroed     error
}

func (a *numberAudit) add(id string, line int) {
	if isNumber(id) {
		a.addNumber(id, line)
		return
	}
	a.sawWord = a.sawWord || !strings.ContainsFunc(id, isDigit)
	var problem string
	switch {
	case a.sawOther:
		return
	case formattedNumber.MatchString(id):
		problem = "a number that a spreadsheet has formatted; " + exportAsText
	case remark.MatchString(id):
		problem = "a total or a comment; delete the line"
	default:
		a.sawOther = true
		return
	}
	if a.mark == nil {
		a.mark = atLine(line, fmt.Errorf("%s looks like %s", excerpt(id), problem))
	}
}

func (a *numberAudit) addNumber(id string, line int) {
	digits := strings.TrimLeft(id, "-0")
	if a.sawPrecise || len(digits) <= keptDigits {
		return
	}
	a.sawPrecise = strings.Trim(digits[keptDigits:], "0") != ""
	a.zeros += len(digits) - keptDigits
	if a.zeroed == nil {
		a.zeroed = atLine(line, fmt.Errorf("%s, like every long id here, has only zeros after its 15th digit, "+
			"so a spreadsheet has rounded it; %s", excerpt(id), exportAsText))
	}
}

func (a *numberAudit) verdict() error {
	switch {
	case a.sawOther:
		return nil
	case !a.sawPrecise && a.zeros >= tellingZeros:
		return a.zeroed
	default:
		return a.mark
	}
}
