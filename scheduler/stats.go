package scheduler

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// fault is a step that can fail for a whole shard.
type fault uint8

const (
	definitionFault fault = iota
	validationFault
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

var errAhead = errors.New("its value is a number that is ahead of the database")

// runnerStats is what a runner has to report, beside the counts of its keys.
type runnerStats struct {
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

func (s *runnerStats) rateSince(t tally, now int64) float64 {
	return float64(s.refreshed-t.refreshed) * 1000 / float64(max(1, now-t.at))
}

func (s *runnerStats) continueFrom(last coord.Report) {
	s.lastSuccess = last.LastSuccess
	if s.lastError == "" {
		s.lastError, s.safeLastError, s.lastErrorAt = last.LastError, last.SafeLastError, last.LastErrorAt
	}
}

// noteID remembers why an id is in trouble, or that it no longer is.
func (s *runnerStats) noteID(id string, task *rebuild.Task, err error) {
	if err == nil && task.Ahead() {
		err = errAhead
	}
	if err == nil {
		if len(s.troubles) > 0 {
			delete(s.troubles, id)
		}
		return
	}
	if s.troubles == nil {
		s.troubles = map[string]string{}
	}
	if _, known := s.troubles[id]; known || len(s.troubles) < troublesKept {
		s.troubles[id] = cause(err)
	}
}

func cause(err error) string { return fmt.Sprintf("%.*s", causeRunes, err) }

// note records how a step went.
func (r *runner) note(step fault, err error) {
	r.stats.faults[step] = err
	if err != nil && r.ctx.Err() == nil {
		r.stats.lastError, r.stats.safeLastError, r.stats.lastErrorAt = cause(err), safeMessage(faultMessages[step], err), r.now()
		r.warnings.note(r.ctx, faultMessages[step], err)
	}
}

func (r *runner) noteBatch(ids []string, tasks []rebuild.Task, batch *rebuild.Batch) {
	s, warned := &r.stats, false
	if batch.Err != nil {
		r.note(loadFault, fmt.Errorf("%d ids, from %q on: %w", len(ids), ids[0], batch.Err))
	} else if batch.Loaded > 0 {
		r.note(loadFault, nil)
	}
	if batch.Throttled > 0 {
		s.throttledAt = time.Now()
	}
	before := s.refreshed
	for n := range batch.Results {
		result := &batch.Results[n]
		if result.Outcome.Refreshed() {
			s.refreshed++
		}
		if result.Transient && batch.Err != nil && len(ids) > 1 {
			continue
		}
		s.noteID(ids[n], &tasks[n], result.Err)
		if result.Outcome == policy.Failed && !warned {
			warned = true
			s.lastError, s.lastErrorAt = cause(fmt.Errorf("id %q: %w", ids[n], result.Err)), r.now()
			s.safeLastError = safeMessage("an id failed", result.Err)
			r.warnings.note(r.ctx, "an id failed", result.Err, zap.String("id", ids[n]))
		}
	}
	if s.refreshed > before {
		s.lastSuccess = r.now()
		r.setup.validated = r.setup.validated || r.job.Rows.Proven()
	}
}
