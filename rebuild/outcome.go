package rebuild

import "time"

// Mode says which keys of a batch are to be loaded and written.
type Mode uint8

const (
	// IfDue leaves a key alone until it is due.
	IfDue Mode = iota
	// Always writes even data that has not changed. The new version is what
	// refuses an older read that is still on its way.
	Always
	// AfterLoss follows a refused swap. It yields to an application's value, but
	// not to another job's, which may come from an older read.
	AfterLoss
	// Settle finishes a fill, if it is still there or has been deleted again.
	Settle
)

// Ask is one id to refresh.
type Ask struct {
	ID   string
	Mode Mode
}

// Outcome is what a refresh did to one key.
type Outcome uint8

// The outcomes.
const (
	Skipped    Outcome = iota // the mode did not call for a write
	Changed                   // rewritten with other data
	Unchanged                 // rewritten with the same data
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

// Result is the end of one [Ask].
type Result struct {
	Outcome Outcome
	// Transient marks a failure that is not the fault of this id or its row.
	Transient bool
	// State is the key's after a write, and otherwise as it was captured.
	State State
	Err   error // for Foreign and Failed
}

// Batch is the end of one [Job.Refresh].
type Batch struct {
	Results []Result // one for each ask
	// Err is a failure of the batch as a whole. Each result that it cost has it too.
	Err       error
	Loaded    int // ids asked of Postgres
	LoadTime  time.Duration
	Throttled time.Duration // spent waiting for the cap
}

// Counts tallies the results.
func (b *Batch) Counts() (counts Counts) {
	for i := range b.Results {
		counts[b.Results[i].Outcome]++
	}
	return counts
}
