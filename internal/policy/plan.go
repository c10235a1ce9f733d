package policy

import "github.com/preheatd/preheatd/internal/format"

// Mode says who wants a key refreshed, and how badly.
type Mode uint8

const (
	// IfDue leaves a key alone until it is due.
	IfDue Mode = iota
	// Reload loads it now, but still gives others' data time to be committed.
	Reload
	// Force loads and writes it now: for an operator, a followed commit, or a reader that needs it.
	Force
	// AfterLoss follows a Force that was refused. It yields to an application's
	// value, but not to another job's, which may come from an older read.
	AfterLoss
)

// fences reports whether even data that has not changed is written. The new
// version is what refuses an older read that is still on its way.
func (m Mode) fences() bool { return m == Reload || m == Force }

// Outcome is what a refresh did to one key.
type Outcome uint8

// The outcomes.
const (
	Skipped    Outcome = iota // it was not due, or others' data was given time
	Changed                   // rewritten with other data
	Unchanged                 // it held the row's data
	Filled                    // was absent
	Missing                   // the query has no row for it
	Superseded                // written or deleted after the capture, and so left alone
	Foreign                   // not the list's format, and so left alone
	Failed                    // left alone because of an error
	Retry                     // to be started again from the capture
	outcomeCount
)

var outcomeNames = [outcomeCount]string{"skipped", "changed", "unchanged", "filled", "missing", "superseded", "foreign", "failed", "retry"}

func (o Outcome) String() string { return outcomeNames[o] }

// Refreshed reports whether Redis now agrees with the row that was read.
func (o Outcome) Refreshed() bool { return o >= Changed && o <= Missing }

// Counts is a number for each outcome.
type Counts [outcomeCount]int

// Plan decides whether an observed key goes on to be loaded. If not, the outcome is final.
func (m *Memory) Plan(k *Key, mode Mode, now int64) (outcome Outcome, load bool) {
	switch {
	case k.Kind == KindUnknown:
		return Failed, false
	case k.Kind == KindForeign && mode == AfterLoss && !m.has(refused):
		return Superseded, false
	case k.Kind == KindForeign && (!k.rules.Overwrite || k.Stored.Err != nil):
		return Foreign, false
	case mode == IfDue:
		return Skipped, m.Due(k, now) <= now
	case mode == AfterLoss && k.Kind != KindAbsent:
		return m.planAfterLoss(k, now)
	}
	return Skipped, true
}

func (m *Memory) planAfterLoss(k *Key, now int64) (outcome Outcome, load bool) {
	switch {
	case m.has(refused) && k.canRepeat() || k.Value.Writer == format.Preheatd: // only the expiry moved, or another job won
		return Skipped, true
	case k.Value.Writer == format.Application:
		return Superseded, false
	case m.has(timed):
		return Skipped, m.next <= now
	case m.reason == standing: // written again, by someone who began after the first read
		return Superseded, false
	}
	m.stand(now + settleAfter)
	return Skipped, false
}

// stand gives the data that is there until then.
func (m *Memory) stand(until int64) {
	if m.filling() {
		until = max(until, m.next)
	} else {
		m.reason = standing
	}
	m.next, m.facts = until, m.facts|timed
}
