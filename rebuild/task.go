package rebuild

import (
	"errors"
	"math"
	"math/bits"
	"time"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
)

// Task is what is kept of a key from one refresh to the next, in 40 bytes. Its zero value is due, and knows nothing.
type Task struct {
	policy.Memory
	Due          int64
	expirySecond uint32 // rounded up; 0 if unknown
	Mode         policy.Mode
	setback      setback
	setbacks     uint8 // of that kind, in a row
	limitBits    uint8 // after a timeout: the size of its next batch, as a power of two
}

// setback is why a task's last refresh did not get through.
type setback uint8

const (
	none     setback = iota
	lost             // its swap was refused or went unanswered, or it did not fit in its batch
	outage           // the failure was not of this id or its row
	timedOut         // it may have been
	badID
)

// This is the one retry policy.
var (
	backoffs = [...]policy.Backoff{
		lost:     {First: 100 * time.Millisecond, Longest: time.Second},
		outage:   {First: 500 * time.Millisecond, Longest: 4 * time.Second},
		timedOut: {First: 500 * time.Millisecond, Longest: 4 * time.Second},
		badID:    {First: time.Second, Longest: time.Minute},
	}
	// promptLosses are tried again at once. It takes that many to get from a WATCH, or a moving expiry, to a write.
	promptLosses = 3
)

// leastGap keeps a key that is due again at once from being loaded without pause.
const leastGap = 10

// Result is the end of one task's refresh.
type Result struct {
	Outcome policy.Outcome
	// Transient marks a failure that is not the fault of this id or its row.
	Transient bool
	Err       error // for Foreign and Failed

	refused bool
}

func failure(err error, transient bool) Result {
	return Result{Outcome: policy.Failed, Err: err, Transient: transient}
}

// Batch is the end of one [Job.Refresh].
type Batch struct {
	Results []Result // one for each task
	// Err is a failure of the batch as a whole. Each result that it cost has it too.
	Err error
	Cost
}

// Counts tallies the results.
func (b *Batch) Counts() (counts policy.Counts) {
	for i := range b.Results {
		counts[b.Results[i].Outcome]++
	}
	return counts
}

// Lost reports whether the task is to be started again although nothing failed.
func (t *Task) Lost() bool { return t.setback == lost }

// Failures is how many of its refreshes in a row have failed.
func (t *Task) Failures() int {
	if t.setback <= lost {
		return 0
	}
	return int(t.setbacks)
}

// BadID reports whether the last failure was the id's or the row's own.
func (t *Task) BadID() bool { return t.setback == badID }

// BatchLimit is the size of its next batch while a slow id is hunted down, and 0 otherwise.
func (t *Task) BatchLimit() int {
	if t.setback != timedOut {
		return 0
	}
	return 1 << t.limitBits
}

// ExpiredBy reports whether the key is certain to have reached its expiry at that time.
func (t *Task) ExpiredBy(at int64) bool {
	return t.expirySecond != 0 && int64(t.expirySecond)*1000 <= at
}

// Resume ends the pause of a task whose trouble may be over: an outage, or with anyFailure whatever it was.
func (t *Task) Resume(now int64, anyFailure bool) {
	if t.setback == outage || anyFailure && t.setback == badID {
		t.Due, t.setback, t.setbacks = now, outage, 1
	}
}

// schedule takes in a key that has been observed or written.
func (t *Task) schedule(k *policy.Key, now int64) {
	if k.Kind != policy.KindUnknown {
		t.Due, t.expirySecond = t.Memory.Due(k, now), uint32(min((t.Expiry(k)+999)/1000, math.MaxUint32))
	}
}

// Advance decides what follows a refresh, in a batch that had that many keys.
func (t *Task) Advance(k *policy.Key, result *Result, batchKeys int, now int64) {
	t.schedule(k, now)
	kind := none
	switch {
	case result.refused || result.Outcome == policy.Retry:
		kind = lost
	case result.Outcome != policy.Failed:
	case !result.Transient:
		kind = badID
	case errors.Is(result.Err, load.ErrTimeout):
		kind, t.limitBits = timedOut, uint8(bits.Len(uint(batchKeys/8))) // a quarter at most
	default:
		kind = outage
	}
	if kind != t.setback {
		t.setback, t.setbacks = kind, 0
	}
	if kind == none {
		t.Due = max(t.Due, now+leastGap)
		if result.Outcome != policy.Skipped || !t.Pending() {
			t.Mode = policy.IfDue
		}
		return
	}
	t.Due, t.setbacks = now, min(t.setbacks, math.MaxUint8-1)+1
	pauses := int(t.setbacks)
	if kind == lost {
		pauses -= promptLosses
	}
	if pauses > 0 {
		t.Due += backoffs[kind].After(pauses).Milliseconds()
	}
	if result.refused && t.Mode == policy.Reload { // the winner's read may be older than this one
		t.Mode = policy.IfDue
		t.Recheck(now)
	}
}
