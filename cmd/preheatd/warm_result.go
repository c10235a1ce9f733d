package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/policy"
)

type warmResult struct {
	List       string        `json:"list"`
	DryRun     bool          `json:"dry_run"`
	Total      int           `json:"total"`
	Changed    int           `json:"changed"`
	Unchanged  int           `json:"unchanged"`
	Filled     int           `json:"filled"`
	Missing    int           `json:"missing"`
	Superseded int           `json:"superseded"`
	Foreign    int           `json:"foreign"`
	Failed     int           `json:"failed"`
	NotReached int           `json:"not_reached"`
	Unsettled  int           `json:"unsettled"`
	Seconds    float64       `json:"seconds"`
	Problems   []ops.Finding `json:"problems"`

	Unregistered int           `json:"unregistered"`
	Examples     []ops.Finding `json:"examples,omitzero"`
	Warnings     []string      `json:"warnings"`
}

func newWarmResult(list hotkeys.List, s ops.Summary, took time.Duration) warmResult {
	r := warmResult{
		List: list.Name, Total: s.Total, Changed: s.Counts[policy.Changed], Unchanged: s.Counts[policy.Unchanged],
		Filled: s.Counts[policy.Filled], Missing: s.Counts[policy.Missing], Superseded: s.Counts[policy.Superseded],
		Foreign: s.Counts[policy.Foreign], Failed: s.Counts[policy.Failed], NotReached: s.Total - s.Ended(),
		Unsettled: s.Settling, Seconds: took.Seconds(), Problems: []ops.Finding{}, Warnings: []string{},
	}
	for _, p := range s.Problems {
		r.Problems = append(r.Problems, ops.Finding{ID: p.ID, Key: list.KeyPattern.Key(p.ID), Outcome: p.Outcome.String(), Cause: p.Err.Error()})
	}
	if s.Total == 0 {
		r.Warnings = append(r.Warnings, noIDsWarning)
	}
	if list.Paused {
		r.Warnings = append(r.Warnings, "the list is paused, so no daemon will keep these keys warm")
	}
	return r
}

const noIDsWarning = `the list has no ids; register some with "preheatd keys add"`

func (r *warmResult) noteUnregistered(ctx context.Context, t target) {
	members, err := t.IDs.Members(ctx, t.list, t.chosen)
	if err != nil {
		r.Warnings = append(r.Warnings, "it is not known whether the ids are registered: "+err.Error())
	} else if r.Unregistered = t.chosen.Len() - members.Count; r.Unregistered > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(`not registered: %s, such as %q. No daemon will keep them warm until "preheatd keys add" registers them`,
			counted(r.Unregistered, "id"), t.chosen.At(slices.Index(members.Has, false))))
	}
}

func (r warmResult) counts() string {
	return fmt.Sprintf("%s in %.1fs: %d changed, %d unchanged, %d filled, %d missing, %d superseded, %d foreign, %d failed",
		counted(r.Total, "key"), r.Seconds, r.Changed, r.Unchanged, r.Filled, r.Missing, r.Superseded, r.Foreign, r.Failed)
}

func (r warmResult) writeText(w *strings.Builder) {
	if r.DryRun {
		for _, example := range r.Examples {
			writeBytes(w, example)
		}
		fmt.Fprintln(w, "Dry run: nothing was written. A warm would give")
	}
	fmt.Fprintf(w, "%s: %s\n", r.List, r.counts())
	writeFindings(w, r.Problems, r.Foreign+r.Failed)
	if r.Missing > 0 {
		fmt.Fprintf(w, "Missing: the query has no row for %s.\n", counted(r.Missing, "id"))
	}
	if r.Unsettled > 0 {
		fmt.Fprintf(w, "Unsettled fills expire within %s, unless a daemon or another warm settles them.\n", policy.FillLife)
	}
	writeWarnings(w, r.Warnings)
}

// stopped says what a run that ended early has left undone.
func (r warmResult) stopped(cause error) error {
	if cause == nil {
		return nil
	}
	left := fmt.Sprintf("%d of %d keys not reached and %d unsettled", r.NotReached, r.Total, r.Unsettled)
	if len(r.Problems) > 0 {
		left += fmt.Sprintf(", and id %q among those that failed", r.Problems[len(r.Problems)-1].ID)
	}
	return fmt.Errorf("stopped with %s: %w", left, cause)
}

func (r warmResult) failure() error {
	if len(r.Problems) == 0 {
		return nil
	}
	verb := "were not"
	if r.DryRun {
		verb = "would not be"
	}
	return fmt.Errorf("%d of %d keys %s written; id %q: %s", r.Foreign+r.Failed, r.Total, verb, r.Problems[0].ID, r.Problems[0].Cause)
}
