package scheduler

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

// fault is a step that can fail for a whole shard.
type fault uint8

const (
	definitionFault fault = iota
	vetFault
	idsFault
	loadFault
	sweepFault
	faultCount
)

var faultMessages = [faultCount]string{
	"the list cannot run", "the list is skipped", "the ids cannot be read", "a batch failed", "a sweep failed",
}

const (
	troublesKept = 20
	causeRunes   = 500
	// throttledFor is how long after a wait for the cap a backlog is put down to it.
	throttledFor = 3 * time.Second
)

// journal is what a runner has to report, beside the keyCounts.
type journal struct {
	faults        [faultCount]error
	troubles      map[string]string
	lastSuccess   int64
	lastError     string
	safeLastError string
	lastErrorAt   int64
	throttledAt   time.Time

	refreshed         int
	rate              float64
	reported, sampled tally
}

// tally is the count of refreshed keys at some moment.
type tally struct {
	refreshed int
	at        int64
}

func (j *journal) rateSince(t tally, now int64) float64 {
	return float64(j.refreshed-t.refreshed) * 1000 / float64(max(1, now-t.at))
}

func (j *journal) continueFrom(last coord.Report) {
	j.lastSuccess = last.LastSuccess
	if j.lastError == "" {
		j.lastError, j.safeLastError, j.lastErrorAt = last.LastError, last.SafeLastError, last.LastErrorAt
	}
}

// noteID remembers why an id is in trouble, or with a nil error that it no longer is.
func (j *journal) noteID(id string, err error) {
	if err == nil {
		if len(j.troubles) > 0 {
			delete(j.troubles, id)
		}
		return
	}
	if j.troubles == nil {
		j.troubles = map[string]string{}
	}
	if _, known := j.troubles[id]; known || len(j.troubles) < troublesKept {
		j.troubles[id] = cause(err)
	}
}

func cause(err error) string { return fmt.Sprintf("%.*s", causeRunes, err) }

// note records how a step went.
func (r *runner) note(step fault, err error) {
	r.journal.faults[step] = err
	if err != nil && r.ctx.Err() == nil {
		r.journal.lastError, r.journal.safeLastError, r.journal.lastErrorAt = cause(err), safeMessage(faultMessages[step], err), r.now()
		r.trouble.note(r.ctx, faultMessages[step], err)
	}
}

func (r *runner) noteBatch(asks []rebuild.Ask, batch *rebuild.Batch) {
	j, complained := &r.journal, false
	if batch.Err != nil {
		r.note(loadFault, fmt.Errorf("%d ids, from %q on: %w", len(asks), asks[0].ID, batch.Err))
	} else if batch.Loaded > 0 {
		r.note(loadFault, nil)
	}
	if batch.Throttled > 0 {
		j.throttledAt = time.Now()
	}
	before := j.refreshed
	for n := range batch.Results {
		result := &batch.Results[n]
		if result.Outcome.Refreshed() {
			j.refreshed++
		}
		if result.Transient && batch.Err != nil && len(asks) > 1 {
			continue
		}
		j.noteID(asks[n].ID, result.Err)
		if result.Outcome == rebuild.Failed && !complained {
			complained = true
			j.lastError, j.lastErrorAt = cause(fmt.Errorf("id %q: %w", asks[n].ID, result.Err)), r.now()
			j.safeLastError = safeMessage("an id failed", result.Err)
			r.trouble.note(r.ctx, "an id failed", result.Err, zap.String("id", asks[n].ID))
		}
	}
	if j.refreshed > before {
		j.lastSuccess = r.now()
		r.setup.vetted = r.setup.vetted || r.job.Proven()
	}
}
