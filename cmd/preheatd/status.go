package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/plain"
	"github.com/preheatd/preheatd/internal/status"
)

// troublesShown is how many of a list's troubled ids the text names, beside other lists.
const troublesShown = 3

func (a *app) statusCommand() *cobra.Command {
	var list string
	var runs uint16
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how each list is doing",
		Long: `Show each list's state, runner and keys, worst first, and the latest commands run by hand.
The counts are the runner's. Without a runner they are read from Redis, for 1,000 keys at most.`,
		Example: `  preheatd status
  preheatd status --list shops --runs 20
  preheatd status --json | jq -r '.lists[] | select(.state != "healthy") | .name'`,
		RunE: a.action(func(ctx context.Context, _ []string) error { return a.status(ctx, list, int(runs)) }),
	}
	command.Flags().StringVar(&list, "list", "", "show only this list")
	command.Flags().Uint16Var(&runs, "runs", 5, "how many of the latest manual runs to show")
	return command
}

func (a *app) status(ctx context.Context, only string, runs int) error {
	s, err := a.openServers(ctx, 0)
	if err != nil {
		return err
	}
	var names []string
	if only != "" {
		names = []string{only}
	}
	lists, err := namedLists(ctx, s.Registry, names...)
	if err != nil {
		return err
	}
	var result statusResult
	if result.Runs, err = s.Registry.Runs(ctx, only, runs); err != nil {
		return err
	}
	if result.view, err = status.Read(ctx, s.Engine, lists); err != nil {
		return err
	}
	if err := result.view.ProbeUnrun(ctx, s.Engine); err != nil {
		return err
	}
	result.Lists = make([]listStatus, len(lists))
	for i, list := range result.view.Lists {
		result.Lists[i] = newListStatus(list)
	}
	return a.print(result)
}

type statusResult struct {
	Lists []listStatus  `json:"lists"`
	Runs  []hotkeys.Run `json:"runs"`
	view  status.Overview
}

type listStatus struct {
	Name          string          `json:"name"`
	State         status.State    `json:"state"`
	Paused        bool            `json:"paused"`
	Runners       []string        `json:"runners"`
	Keys          int             `json:"keys"`
	Checked       int             `json:"checked"`
	Sample        bool            `json:"sample"`
	Unreadable    string          `json:"unreadable,omitzero"`
	Missing       int             `json:"missing"`
	Overdue       int             `json:"overdue"`
	Foreign       int             `json:"foreign"`
	Failing       int             `json:"failing"`
	Ahead         int             `json:"ahead"`
	Rate          float64         `json:"keys_per_second"`
	Throttled     bool            `json:"throttled"`
	ETASeconds    float64         `json:"eta_seconds,omitzero"`
	LastSuccess   time.Time       `json:"last_success,omitzero"`
	LastError     string          `json:"last_error,omitzero"`
	LastErrorAt   time.Time       `json:"last_error_at,omitzero"`
	Broken        string          `json:"broken,omitzero"`
	Following     *bool           `json:"following,omitzero"`
	FollowProblem string          `json:"follow_problem,omitzero"`
	Troubles      []coord.Trouble `json:"troubles"`
}

func newListStatus(l status.List) listStatus {
	out := listStatus{
		Name: l.Definition.Name, State: l.State, Paused: l.Definition.Paused, Runners: append([]string{}, l.Runners...),
		Keys: l.Keys, Checked: l.Checked, Sample: l.Checked < l.Keys || l.MoreKeys, Unreadable: l.Unreadable,
		Missing: l.Missing, Overdue: l.Overdue, Foreign: l.Foreign, Failing: l.Failing, Ahead: l.Ahead,
		Rate: l.Rate, Throttled: l.Throttled, ETASeconds: l.ETA.Seconds(), LastError: l.LastError, Broken: l.Broken,
		FollowProblem: l.FollowProblem, Troubles: append([]coord.Trouble{}, l.Troubles...),
	}
	if l.LastSuccess != 0 {
		out.LastSuccess = time.UnixMilli(l.LastSuccess).UTC()
	}
	if l.LastErrorAt != 0 {
		out.LastErrorAt = time.UnixMilli(l.LastErrorAt).UTC()
	}
	if status.WantsFollowing(l.Definition) {
		out.Following = new(l.FollowProblem == "")
	}
	return out
}

func (r statusResult) writeText(w *strings.Builder) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = plain.Line(cells[i])
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if len(r.Lists) == 0 {
		row(`No lists are registered. Add one with "preheatd lists add".`)
	} else {
		row("LIST", "STATE", "RUNNER", "KEYS", "MISSING", "OVERDUE", "FOREIGN", "KEYS/S", "LAST SUCCESS")
	}
	for _, l := range r.view.Lists {
		row(l.Definition.Name, string(l.State), l.RunBy(), l.KeyCount(),
			l.Count(l.Missing), l.Count(l.Overdue), l.Count(l.Foreign), status.Rate(l.Rate), r.view.Ago(l.LastSuccess))
	}
	for i, l := range r.view.Lists {
		notes := r.notes(l, r.Lists[i].Sample)
		if len(notes) > 0 {
			row()
			row(l.Definition.Name + ":")
		}
		for _, note := range notes {
			row("  " + note)
		}
	}
	if len(r.Runs) > 0 {
		row()
		row("STARTED", "LIST", "BY", "TOOK", "COMMAND", "OUTCOME")
	}
	for _, run := range r.Runs {
		took := "-"
		if run.FinishedAt != nil {
			took = status.Span(run.FinishedAt.Sub(run.StartedAt))
		}
		row(run.StartedAt.Local().Format("2006-01-02 15:04:05 MST"), run.List, run.Operator, took, run.Command, cmp.Or(run.Outcome, "still running, or killed"))
	}
	_ = table.Flush() // w keeps the error
}

func (r statusResult) notes(l status.List, sample bool) []string {
	notes := l.Notes()
	if l.FollowProblem != "" {
		notes = append(notes, "Not followed because: "+l.FollowProblem)
	}
	if l.Unreadable != "" {
		notes = append(notes, "Some keys cannot be read: "+l.Unreadable)
	}
	if sample && l.Checked > 0 && l.Unchecked == 0 {
		notes = append(notes, fmt.Sprintf("The counts are of a sample: %s of %s keys.", status.Number(l.Checked), l.KeyCount()))
	}
	if l.Broken != "" {
		notes = append(notes, "Broken: "+l.Broken)
	}
	if l.LastError != "" && l.LastError != l.Broken {
		notes = append(notes, fmt.Sprintf("Last error, %s: %s", r.view.Ago(l.LastErrorAt), l.LastError))
	}
	for i, trouble := range l.Troubles {
		if i == troublesShown && len(r.Lists) > 1 {
			return append(notes, "--list shows more ids.")
		}
		notes = append(notes, fmt.Sprintf("id %q: %s", trouble.ID, trouble.Cause))
	}
	return notes
}
