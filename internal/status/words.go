package status

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Number writes a count with separators.
func Number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// Rate writes keys a second, with decimals only where they matter.
func Rate(perSecond float64) string {
	if perSecond >= 0.05 && perSecond < 10 {
		return strconv.FormatFloat(perSecond, 'f', 1, 64)
	}
	return Number(int(perSecond + 0.5))
}

// Span writes a length of time roughly, in one unit.
func Span(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", max(0, d/time.Second))
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// Ago says how long before the overview something was.
func (o Overview) Ago(at int64) string {
	if at == 0 {
		return "never"
	}
	return Span(time.Duration(o.Now-at)*time.Millisecond) + " ago"
}

// RunBy names the list's runners, and says how many shards have none.
func (l List) RunBy() string {
	switch {
	case len(l.Runners) == 0:
		return "-"
	case l.Unrun > 0:
		return fmt.Sprintf("%s (%d of %d shards)", strings.Join(l.Runners, ", "), l.Definition.Shards-l.Unrun, l.Definition.Shards)
	}
	return strings.Join(l.Runners, ", ")
}

// KeyCount writes Keys.
func (l List) KeyCount() string {
	if l.MoreKeys {
		return Number(l.Keys) + "+"
	}
	return Number(l.Keys)
}

// Count writes one of the counts of keys, or a dash if nobody has counted.
func (l List) Count(n int) string {
	if l.Checked == 0 && (l.Keys > 0 || l.MoreKeys) {
		return "-"
	}
	return Number(n)
}

// Notes explains the list's state, quoting no error.
func (l List) Notes() (notes []string) {
	if l.Failing > 0 {
		notes = append(notes, fmt.Sprintf("The last refresh failed for %s of %s keys.", Number(l.Failing), l.KeyCount()))
	}
	if l.Ahead > 0 {
		notes = append(notes, fmt.Sprintf("The values of %s of %s keys are ahead of the database, as counters are. They are kept alive, and replaced only after a whole period without a change.", Number(l.Ahead), l.KeyCount()))
	}
	if l.Unchecked > 0 {
		notes = append(notes, fmt.Sprintf("The runner has yet to reach %s keys, which the counts leave out.", Number(l.Unchecked)))
	}
	if l.Throttled {
		notes = append(notes, fmt.Sprintf("Held to its cap of %s keys a second.", Number(l.Definition.MaxKeysPerSecond)))
	}
	if l.ETA > 0 {
		notes = append(notes, fmt.Sprintf("ETA %s.", Span(l.ETA)))
	}
	if l.FollowProblem != "" {
		notes = append(notes, fmt.Sprintf("Commits are not being followed, so a change can take %s to arrive.", Span(l.Definition.TTL)))
	}
	return notes
}
