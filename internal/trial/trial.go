// Package trial tries a list against Postgres and Redis before it is
// registered. It changes nothing in either.
package trial

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/rebuild"
)

// Trial is the servers, and the other lists, that a list is tried against.
type Trial struct {
	Engine *rebuild.Engine
	Redis  redis.UniversalClient
	Lists  []hotkeys.List // as they will be
}

// Report is what a list that passed would do.
type Report struct {
	// Sample is one key as it is, and as it would be written; nil if no row was found.
	Sample   *rebuild.Finding `json:"sample"`
	Load     *Load            `json:"load"`
	Warnings []string         `json:"warnings"`
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Glance makes the checks that need no server.
func (t Trial) Glance(list hotkeys.List) (Report, error) {
	report := Report{Warnings: []string{}}
	if _, err := t.Engine.Job(list); err != nil {
		return report, err
	}
	return report, t.checkPattern(list, &report)
}

// Run returns an error if the list cannot work, or would do harm. sampleID may be empty.
func (t Trial) Run(ctx context.Context, list hotkeys.List, sampleID string) (Report, error) {
	report, err := t.Glance(list)
	if err != nil {
		return report, err
	}
	uncapped := list
	uncapped.MaxKeysPerSecond = 0 // booking on the cap is a write
	job, err := t.Engine.Job(uncapped)
	if err != nil {
		return report, err
	}
	if err := job.Query.Check(ctx); err != nil {
		return report, err
	}
	ids, err := t.Engine.IDs(ctx, list)
	if err == nil {
		err = t.Engine.CheckCollisions(ctx, list, ids, t.Lists)
	}
	if err != nil {
		return report, err
	}
	found, err := t.gather(ctx, job, ids, sampleID)
	if err == nil {
		err = found.judge(&report)
	}
	if err != nil {
		return report, err
	}
	report.Load = loadOf(list, ids.Len(), &report)
	return report, checkPlan(ctx, job, found.planID(), &report)
}

// gather compares a sample of keys with their rows: the list's own ids, and those of live keys.
func (t Trial) gather(ctx context.Context, job *rebuild.Job, ids *hotkeys.IDSet, sampleID string) (*evidence, error) {
	found := &evidence{job: job}
	own := ids.Sample(rebuild.VetSample)
	if sampleID != "" && !job.List.KeyPattern.Single() {
		if err := found.compare(ctx, []string{sampleID}, true); err != nil {
			return nil, err
		}
		if found.sample == nil && found.failure == nil {
			return nil, fmt.Errorf("the query finds no row for id %q", sampleID)
		}
	}
	if err := found.compare(ctx, own, true); err != nil || job.List.KeyPattern.Single() {
		return found, err
	}
	live, err := t.liveIDs(ctx, job.List)
	if redis.IsPermissionError(err) {
		found.unscanned, err = true, nil
	}
	if err == nil {
		err = found.compare(ctx, live, false)
	}
	if err == nil && found.sample == nil {
		// Most ids are serial numbers. If these are not, the query has at least been run.
		guesses := make([]string, 10)
		for i := range guesses {
			guesses[i] = strconv.Itoa(i + 1)
		}
		err = found.compare(ctx, guesses, false)
	}
	return found, err
}

// evidence is what the sampled keys and rows show.
type evidence struct {
	job       *rebuild.Job
	seen      []string
	sample    *rebuild.Finding
	unscanned bool

	// A key counts if its id is the list's, or has a row. Any other may belong
	// to another family that the pattern happens to fit.
	live, foreign, strays int
	foreignKey, strayKey  error
	rowless               int
	failure               error // of one of the list's own ids
	otherFailure          error
}

func (e *evidence) compare(ctx context.Context, ids []string, own bool) error {
	const batch = 16 // nothing is known yet of the size of the values
	ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(e.seen, id) })
	e.seen = append(e.seen, ids...)
	for part := range slices.Chunk(ids, batch) {
		comparisons, err := e.job.Compare(ctx, part)
		if err != nil {
			return err
		}
		for i := range comparisons {
			c := &comparisons[i]
			if c.State.Kind == rebuild.KindUnknown {
				return fmt.Errorf("key %q: %w", c.Key, c.Err)
			}
			e.add(c, own)
		}
	}
	return nil
}

func (e *evidence) add(c *rebuild.Comparison, own bool) {
	counts := own || c.Data != nil
	switch {
	case c.Outcome == rebuild.Foreign && counts:
		if e.foreign++; e.foreignKey == nil {
			e.foreignKey = fmt.Errorf("key %q: %w", c.Key, c.Err)
		}
	case c.Outcome == rebuild.Foreign:
		e.strays, e.strayKey = e.strays+1, fmt.Errorf("key %q: %w", c.Key, c.Err)
	case c.Outcome == rebuild.Failed && own:
		e.failure = fmt.Errorf("id %q: %w", c.ID, c.Err)
	case c.Outcome == rebuild.Failed:
		e.otherFailure = fmt.Errorf("id %q: %w", c.ID, c.Err)
	case c.Outcome == rebuild.Missing && own:
		e.rowless++
	}
	if counts && c.Stored.Present() {
		e.live++
	}
	if c.Data != nil && e.sample == nil {
		sample := e.job.Describe(c)
		e.sample = &sample
	}
}

func (e *evidence) judge(report *Report) error {
	const leastRowless = 100 // as for the daemon, which would skip the list
	switch {
	case 2*e.foreign > e.live:
		return fmt.Errorf("%d of %d sampled live keys are foreign, so the application uses another format (%w); learn it with --like KEY",
			e.foreign, e.live, e.foreignKey)
	case e.sample == nil && e.failure != nil:
		return e.failure
	case e.sample == nil && e.rowless >= leastRowless:
		return fmt.Errorf("the query finds no row for any of %d sampled ids, such as %q", e.rowless, e.seen[0])
	case e.sample == nil && e.otherFailure != nil:
		report.warn("no sample row was found (%v); name an id that has one with --sample-id", e.otherFailure)
	case e.sample == nil:
		report.warn("no sample row was found; name an id that has one with --sample-id")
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
