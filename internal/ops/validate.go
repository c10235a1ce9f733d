// Package ops does the work of the commands that warm, verify and expire a
// list's keys, and that validate a list before it is registered.
package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format/learn"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/rebuild"
)

// Validator is the servers, and the other lists, that a list is tried against. It changes nothing.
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
func (v Validator) Static(list hotkeys.List) (Report, error) {
	report := Report{Warnings: []string{}}
	if _, err := v.Engine.Job(list); err != nil {
		return report, err
	}
	return report, v.checkPattern(list, &report)
}

// Run returns an error if the list cannot work, or would do harm. sampleID may be empty.
func (v Validator) Run(ctx context.Context, list hotkeys.List, sampleID string) (Report, error) {
	report, err := v.Static(list)
	if err != nil {
		return report, err
	}
	uncapped := list
	uncapped.MaxKeysPerSecond = 0 // booking on the cap is a write
	job, err := v.Engine.Job(uncapped)
	if err != nil {
		return report, err
	}
	if err := job.Rows.Source.Check(ctx); err != nil {
		return report, err
	}
	ids, err := v.Engine.IDs.Read(ctx, list)
	if err == nil {
		err = v.Engine.IDs.CheckCollisions(ctx, list, ids, v.Lists)
	}
	if err != nil {
		return report, err
	}
	found := sample{job: job}
	if err := found.gather(ctx, v, ids, sampleID); err != nil {
		return report, err
	}
	if err := found.judge(&report); err != nil {
		return report, err
	}
	report.Load = loadOf(list, ids.Len())
	if warning := CapWarning(list, ids.Len()); warning != "" {
		report.warn("%s", warning)
	}
	if list.KeyPattern.Single() {
		return report, nil // it finds no rows by id, and runs once a period
	}
	id := found.seen[0]
	if found.example != nil {
		id = found.example.ID
	}
	return report, checkPlan(ctx, v.Engine.Query(list), id, &report)
}

// Learn derives the list's format from a key that the application wrote, and returns the key's id too.
func (v Validator) Learn(ctx context.Context, list hotkeys.List, key string) (learned, id string, err error) {
	id, fits := list.KeyPattern.ID(key)
	if !fits {
		return "", "", fmt.Errorf("the key does not fit the key pattern %q", list.KeyPattern)
	}
	now, err := v.Engine.Store.Now(ctx)
	if err != nil {
		return "", "", err
	}
	live := v.Engine.Store.Capture(ctx, []string{key})[0]
	if live.Err != nil {
		return "", "", live.Err
	}
	if !live.Present() {
		return "", "", errors.New("the key is not in Redis; have the application write it first")
	}

	columns, records, err := load.Records(ctx, v.Engine.Query(list), id)
	if err != nil {
		return "", "", err
	}
	row := learn.Row{ValueColumn: list.ValueColumn, Columns: columns, Cells: records[0]}
	learned, err = learn.Format(live.Value, row, now, list.TimeZone)
	if row.Cells == nil {
		id = "" // no sample
	}
	return learned, id, err
}
