package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// evidence is what the sampled keys and rows show.
type evidence struct {
	job       *rebuild.Job
	query     *postgres.Query
	seen      []string
	sample    *Finding
	unscanned bool
	ownRow    bool // one of the list's own ids has a row

	// A key counts if its id is the list's, or has a row. Any other may belong
	// to another family that the pattern happens to fit.
	live, foreign, strays int
	foreignKey, strayKey  error
	rowless               int
	failure               error // of one of the list's own ids
	otherFailures         []failedID
}

type failedID struct {
	id    string
	cause error
}

// blameQuery looks among the last ids that failed for one that has a row. An id
// of another type is no fault of the list's, but a row that cannot be used is.
func (e *evidence) blameQuery(ctx context.Context) {
	for _, failed := range e.otherFailures[max(0, len(e.otherFailures)-guessedIDs):] {
		_, records, err := load.Records(ctx, e.query, failed.id)
		if err == nil && records[0] != nil || errors.Is(failed.cause, postgres.ErrStrayRow) {
			e.failure = fmt.Errorf("id %q: %w", failed.id, failed.cause)
			return
		}
	}
}

func (e *evidence) compare(ctx context.Context, ids []string, own bool) error {
	ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(e.seen, id) })
	e.seen = append(e.seen, ids...)
	var unread error
	err := compareEach(ctx, e.job, len(ids), 1, func(i int) string { return ids[i] }, func(_ int, c *Comparison) {
		if c.Key.Kind == policy.KindUnknown {
			unread = fmt.Errorf("key %q: %w", c.Key.Name, c.Err)
		}
		e.add(c, own)
	})
	return cmp.Or(err, unread)
}

func (e *evidence) add(c *Comparison, own bool) {
	e.ownRow = e.ownRow || own && c.Data != nil
	counts := own || c.Data != nil
	switch {
	case c.Outcome == policy.Foreign && counts:
		e.foreign++
		if e.foreignKey == nil {
			e.foreignKey = fmt.Errorf("key %q: %w", c.Key.Name, c.Err)
		}
	case c.Outcome == policy.Foreign:
		e.strays++
		e.strayKey = fmt.Errorf("key %q: %w", c.Key.Name, c.Err)
	case c.Outcome == policy.Failed && own:
		e.failure = fmt.Errorf("id %q: %w", c.ID, c.Err)
	case c.Outcome == policy.Failed:
		e.otherFailures = append(e.otherFailures, failedID{c.ID, c.Err})
	case c.Outcome == policy.Missing && own:
		e.rowless++
	}
	if counts && c.Key.Stored.Present() {
		e.live++
	}
	if c.Data != nil && e.sample == nil {
		sample := describe(e.job, c)
		e.sample = &sample
	}
}

func (e *evidence) judge(report *Report) error {
	switch {
	case 2*e.foreign > e.live:
		return fmt.Errorf("%d of %d sampled live keys are foreign, so the application uses another format (%w); \"lists add --like KEY\" learns it",
			e.foreign, e.live, e.foreignKey)
	case e.sample == nil && e.failure != nil:
		return e.failure
	case !e.ownRow && e.rowless >= rebuild.LeastRowless:
		return fmt.Errorf("the query finds no row for any of %d sampled ids, such as %q", e.rowless, e.seen[0])
	case e.sample == nil:
		report.warn(`no sample row was found; "lists add --sample-id" names an id that has one`)
	}
	if e.failure != nil {
		report.warn("%v", e.failure)
	}
	if e.foreign > 0 {
		report.warn("%d of %d sampled live keys are foreign, and will be left alone (%v)", e.foreign, e.live, e.foreignKey)
	}
	if e.strays > 0 && e.live == 0 {
		report.warn("%d live keys fit the pattern, but have another format and no row (%v)", e.strays, e.strayKey)
	}
	if e.unscanned {
		report.warn("the Redis user may not SCAN, so only the keys of known ids were compared with the format")
	}
	report.Sample = e.sample
	return nil
}

func (e *evidence) planID() string {
	if e.sample != nil {
		return e.sample.ID
	}
	return e.seen[0]
}
