package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

const guessedIDs = 10

// sample is what some of a list's keys and rows show.
type sample struct {
	job       *rebuild.Job
	seen      []string
	example   *Finding // the first id that has a row
	unscanned bool
	ownRow    bool // one of the list's own ids has a row

	// A key counts if its id is the list's, or has a row. Any other may belong
	// to another family that the pattern happens to fit.
	live, rowless   int
	foreign, strays []error
	failure         error // of one of the list's own ids
	otherFailures   []rebuild.Ending
}

// gather compares keys with their rows: those of the list's own ids, and live ones.
func (s *sample) gather(ctx context.Context, v Validator, ids *hotkeys.IDSet, sampleID string) error {
	list := s.job.List
	if sampleID != "" && !list.KeyPattern.Single() {
		if err := s.compare(ctx, []string{sampleID}, true); err != nil {
			return err
		}
		if s.example == nil && s.failure == nil {
			return fmt.Errorf("the query finds no row for id %q", sampleID)
		}
	}
	if err := s.compare(ctx, ids.Sample(rebuild.SampleSize), true); err != nil || list.KeyPattern.Single() {
		return err
	}
	live, err := v.liveIDs(ctx, list)
	if s.unscanned = redis.IsPermissionError(err); err != nil && !s.unscanned {
		return err
	}
	if err := s.compare(ctx, live, false); err != nil || s.example != nil {
		return err
	}
	// Most ids are serial numbers. If these are not, the query has at least been run.
	guesses := make([]string, guessedIDs)
	for i := range guesses {
		guesses[i] = strconv.Itoa(i + 1)
	}
	if err := s.compare(ctx, guesses, false); err != nil || s.example != nil {
		return err
	}
	s.blameQuery(ctx, v.Engine.Query(list))
	return nil
}

// blameQuery looks among the last ids that failed for one that has a row. An id
// of another type is no fault of the list's, but a row that cannot be used is.
func (s *sample) blameQuery(ctx context.Context, query *postgres.Query) {
	for _, failed := range s.otherFailures[max(0, len(s.otherFailures)-guessedIDs):] {
		_, records, err := load.Records(ctx, query, failed.ID)
		if err == nil && records[0] != nil || errors.Is(failed.Err, postgres.ErrStrayRow) {
			s.failure = fmt.Errorf("id %q: %w", failed.ID, failed.Err)
			return
		}
	}
}

func (s *sample) compare(ctx context.Context, ids []string, own bool) error {
	ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(s.seen, id) })
	s.seen = append(s.seen, ids...)
	var unread error
	err := compareEach(ctx, s.job, len(ids), 1, func(i int) string { return ids[i] }, func(_ int, c *Comparison) {
		if c.Key.Kind == policy.KindUnknown {
			unread = fmt.Errorf("key %q: %w", c.Key.Name, c.Err)
		}
		s.add(c, own)
	})
	return cmp.Or(err, unread)
}

func (s *sample) add(c *Comparison, own bool) {
	s.ownRow = s.ownRow || own && c.Data != nil
	counts := own || c.Data != nil
	switch {
	case c.Outcome == policy.Foreign && counts:
		s.foreign = append(s.foreign, fmt.Errorf("key %q: %w", c.Key.Name, c.Err))
	case c.Outcome == policy.Foreign:
		s.strays = append(s.strays, fmt.Errorf("key %q: %w", c.Key.Name, c.Err))
	case c.Outcome == policy.Failed && own:
		s.failure = fmt.Errorf("id %q: %w", c.ID, c.Err)
	case c.Outcome == policy.Failed:
		s.otherFailures = append(s.otherFailures, rebuild.Ending{ID: c.ID, Err: c.Err})
	case c.Outcome == policy.Missing && own:
		s.rowless++
	}
	if counts && c.Key.Stored.Present() {
		s.live++
	}
	if c.Data != nil && s.example == nil {
		s.example = new(describe(s.job, c))
	}
}

func (s *sample) judge(report *Report) error {
	switch {
	case 2*len(s.foreign) > s.live:
		return fmt.Errorf("%d of %d sampled live keys are foreign, so the application uses another format (%w); \"lists add --like KEY\" learns it",
			len(s.foreign), s.live, s.foreign[0])
	case s.example == nil && s.failure != nil:
		return s.failure
	case !s.ownRow && s.rowless >= rebuild.LeastRowless:
		return fmt.Errorf("the query finds no row for any of %d sampled ids, such as %q", s.rowless, s.seen[0])
	case s.example == nil:
		report.warn(`no sample row was found; "lists add --sample-id" names an id that has one`)
	}
	if s.failure != nil {
		report.warn("%v", s.failure)
	}
	if len(s.foreign) > 0 {
		report.warn("%d of %d sampled live keys are foreign, and will be left alone (%v)", len(s.foreign), s.live, s.foreign[0])
	}
	if len(s.strays) > 0 && s.live == 0 {
		report.warn("%d live keys fit the pattern, but have another format and no row (%v)", len(s.strays), s.strays[len(s.strays)-1])
	}
	if s.unscanned {
		report.warn("the Redis user may not SCAN, so only the keys of known ids were compared with the format")
	}
	report.Sample = s.example
	return nil
}
