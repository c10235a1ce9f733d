// Package ops tries a list against Postgres and Redis before it is
// registered. It changes nothing in either.
package ops

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/rebuild"
)

// Validator is the servers, and the other lists, that a list is tried against.
type Validator struct {
	Engine *rebuild.Engine
	Redis  redis.UniversalClient
	Lists  []hotkeys.List // as they will be
}

// Report is what a list that passed would do.
type Report struct {
	// Sample is one key as it is, and as it would be written; nil if no row was found.
	Sample   *Finding `json:"sample"`
	Load     *Load    `json:"load"`
	Warnings []string `json:"warnings"`
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Static makes the checks that need no server.
func (t Validator) Static(list hotkeys.List) (Report, error) {
	report := Report{Warnings: []string{}}
	if _, err := t.Engine.Job(list); err != nil {
		return report, err
	}
	return report, t.checkPattern(list, &report)
}

// Run returns an error if the list cannot work, or would do harm. sampleID may be empty.
func (t Validator) Run(ctx context.Context, list hotkeys.List, sampleID string) (Report, error) {
	report, err := t.Static(list)
	if err != nil {
		return report, err
	}
	uncapped := list
	uncapped.MaxKeysPerSecond = 0 // booking on the cap is a write
	job, err := t.Engine.Job(uncapped)
	if err != nil {
		return report, err
	}
	if err := job.Rows.Source.Check(ctx); err != nil {
		return report, err
	}
	ids, err := t.Engine.IDs.Read(ctx, list)
	if err == nil {
		err = t.Engine.IDs.CheckCollisions(ctx, list, ids, t.Lists)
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
	report.Load = loadOf(list, ids.Len())
	if warning := CapWarning(list, ids.Len()); warning != "" {
		report.warn("%s", warning)
	}
	if list.KeyPattern.Single() {
		return report, nil // it finds no rows by id, and runs once a period
	}
	return report, checkPlan(ctx, found.query, found.planID(), &report)
}

const guessedIDs = 10

// gather compares a sample of keys with their rows: the list's own ids, and those of live keys.
func (t Validator) gather(ctx context.Context, job *rebuild.Job, ids *hotkeys.IDSet, sampleID string) (*evidence, error) {
	found := &evidence{job: job, query: t.Engine.Query(job.List)}
	own := ids.Sample(rebuild.SampleSize)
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
		guesses := make([]string, guessedIDs)
		for i := range guesses {
			guesses[i] = strconv.Itoa(i + 1)
		}
		err = found.compare(ctx, guesses, false)
	}
	if err == nil && found.sample == nil {
		found.blameQuery(ctx)
	}
	return found, err
}
