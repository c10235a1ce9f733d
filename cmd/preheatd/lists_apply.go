package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/plain"
)

type applyOptions struct {
	checkOptions
	file  string
	prune bool
}

func (a *app) listsApplyCommand() *cobra.Command {
	var o applyOptions
	command := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Make the registry match a YAML file",
		Long: `Add and change lists to match a file like the one that "lists show" prints: all of them, or none.
New and redefined lists get the checks of "lists add". Applying keeps ids, and never undoes a pause.`,
		Example: "  preheatd lists apply -f lists.yaml --dry-run\n  preheatd lists apply -f lists.yaml --prune",
		RunE:    a.action(func(ctx context.Context, _ []string) error { return a.applyLists(ctx, o) }),
	}
	command.Flags().StringVarP(&o.file, "file", "f", "", "the YAML or JSON file; - is standard input")
	command.Flags().BoolVar(&o.prune, "prune", false, "remove the lists that the file lacks, with their ids")
	o.register(command)
	_ = command.MarkFlagRequired("file") // the flag exists
	return command
}

func (a *app) applyLists(ctx context.Context, o applyOptions) error {
	file, err := readInput(ctx, "file", o.file, hotkeys.ReadFile)
	if err != nil {
		return err
	}
	s, err := a.openServers(ctx, 0)
	if err != nil {
		return err
	}
	plan, err := s.Registry.PlanFile(ctx, file, o.prune)
	if err != nil {
		return err
	}

	result := applyResult{DryRun: o.dryRun, Changes: []listChange{}, Unchanged: len(plan.Result), StillPaused: append([]string{}, plan.StillPaused...)}
	t := ops.Validator{Engine: s.Engine, Redis: s.redis, Lists: plan.Result}
	for _, edit := range plan.Edits {
		change := listChange{List: edit.Name(), Action: edit.Action(), Fields: edit.Fields(), Report: ops.Report{Warnings: []string{}}}
		if edit.After != nil {
			result.Unchanged--
		}
		if edit.Stops() {
			change.Expiry = expiryOf(*edit.Before)
		}
		if edit.Redefines() {
			if change.Report, err = o.try(ctx, t, *edit.After, ""); err != nil {
				return err
			}
			change.Sample = nil // a pipeline's log is no place for rows
		}
		result.Changes = append(result.Changes, change)
	}
	if !o.dryRun {
		if err := s.Registry.Commit(ctx, plan.Edits); err != nil {
			return err
		}
		for _, change := range result.Changes {
			a.beginRun(ctx, s.Registry, change.List)(change.summary(), nil)
		}
	}
	return a.print(result)
}

type applyResult struct {
	DryRun      bool         `json:"dry_run"`
	Changes     []listChange `json:"changes"`
	Unchanged   int          `json:"unchanged"`
	StillPaused []string     `json:"still_paused"`
}

type listChange struct {
	List   string                `json:"list"`
	Action string                `json:"action"`
	Fields []hotkeys.FieldChange `json:"fields"`
	Expiry *expiry               `json:"expiry,omitzero"`
	ops.Report
}

func (c listChange) summary() string {
	if c.Action != "change" {
		return c.Action
	}
	names := make([]string, len(c.Fields))
	for i, field := range c.Fields {
		names[i] = field.Field
	}
	return "change " + strings.Join(names, ", ")
}

func (r applyResult) writeText(w *strings.Builder) {
	for _, change := range r.Changes {
		fmt.Fprintf(w, "%s list %q\n", change.Action, change.List)
		for _, field := range change.Fields {
			writeDiffSide(w, "-", field.Field, field.From)
			writeDiffSide(w, "+", field.Field, field.To)
		}
		if change.Expiry != nil {
			fmt.Fprintln(w, change.Expiry)
		}
		writeTrial(w, change.Report)
		fmt.Fprintln(w)
	}
	for _, name := range r.StillPaused {
		fmt.Fprintf(w, "List %q stays paused until \"preheatd lists resume\".\n", name)
	}
	if r.DryRun {
		fmt.Fprintf(w, "Dry run: %s to apply, %d unchanged.\n", counted(len(r.Changes), "list"), r.Unchanged)
	} else {
		fmt.Fprintf(w, "%s applied, %d unchanged.\n", counted(len(r.Changes), "list"), r.Unchanged)
	}
}

func writeDiffSide(w *strings.Builder, sign, field, text string) {
	label := field + ":"
	for line := range strings.Lines(text) {
		fmt.Fprintf(w, "%s %s %s\n", sign, label, plain.Line(strings.TrimRight(line, "\r\n")))
		label = strings.Repeat(" ", len(label))
	}
}
