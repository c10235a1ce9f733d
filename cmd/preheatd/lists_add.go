package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/plain"
)

type addOptions struct {
	checkOptions
	spec           hotkeys.Spec
	like, sampleID string
}

func (a *app) listsAddCommand() *cobra.Command {
	o := addOptions{spec: hotkeys.Spec{Shards: 1}}
	command := &cobra.Command{
		Use:   "add NAME --key-pattern PATTERN --query SQL --ttl DURATION",
		Short: "Check a list and register it",
		Long: `Check a list and register it. It tries the query, shows a sample value and the load on Postgres, and
warns of a plan that scans a whole table. It refuses a format that the live keys do not have, and keys
that belong to another list or to preheatd. Durations are spelled 10m, "10 minutes" or 1d.`,
		Example: `  preheatd lists add shops --key-pattern 'shop:*' --ttl 10m \
    --query 'SELECT id, name, price FROM shop WHERE id = ANY($1)'
  preheatd lists add users --key-pattern 'cache:user:*' --ttl 30m --like cache:user:42 \
    --query 'SELECT * FROM app_user WHERE id = ANY($1)' --time-zone Asia/Shanghai`,
		Args: oneArgument("the list's name"),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if o.like != "" && o.spec.Format != "" {
				return notBoth("format", "like")
			}
			o.spec.Name, o.spec.Follow = hotkeys.Text(args[0]), followEntries(o.spec.Follow)
			err := a.addList(ctx, o)
			if errors.Is(err, hotkeys.ErrDuration) {
				return usageError(err.Error())
			}
			if errors.Is(err, format.ErrNeedsZone) {
				return fmt.Errorf("%w; give it with --time-zone", err)
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	for _, column := range hotkeys.Columns[1:] {
		addColumnFlag(command, column, &o.spec)
	}
	flags.StringVar(&o.like, "like", "", "learn the format from this live key")
	flags.StringVar(&o.sampleID, "sample-id", "", "an id to try the query with")
	o.register(command)
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formatNames(), cobra.ShellCompDirectiveNoFileComp))
	return command
}

func addColumnFlag(command *cobra.Command, column hotkeys.Column, spec *hotkeys.Spec) {
	flags, name, field := command.Flags(), strings.ReplaceAll(column.Name, "_", "-"), column.InSpec(spec)
	switch into := field.Addr().Interface().(type) {
	case *hotkeys.Count:
		flags.IntVar((*int)(into), name, int(*into), column.Help)
	case *bool:
		flags.BoolVar(into, name, false, column.Help)
	case *[]string:
		flags.StringArrayVar(into, name, nil, column.Help)
	case *string, *hotkeys.Text, *hotkeys.FormatText:
		flags.StringVar(field.Addr().Convert(reflect.TypeFor[*string]()).Interface().(*string), name, "", column.Help)
	default: // a time or an object is spelled as in a file
		flags.Func(name, column.Help, func(text string) error { return yaml.Unmarshal([]byte(text), into) })
	}
	if column.Required {
		_ = command.MarkFlagRequired(name) // the flag exists
	}
}

// followEntry ends at a comma or a line break. A CSV reader would refuse or strip SQL's quotes, as in public."Shop".id.
var followEntry = regexp.MustCompile(`(?:"[^"]*"|[^,\s])(?:"[^"]*"|[^,\n])*`)

func followEntries(values []string) []string {
	entries := followEntry.FindAllString(strings.Join(values, "\n"), -1)
	for i, entry := range entries {
		entries[i] = strings.TrimSpace(entry)
	}
	return entries
}

func (a *app) addList(ctx context.Context, o addOptions) error {
	s, err := a.openServers(ctx, 0)
	if err != nil {
		return err
	}
	plan, err := s.Registry.PlanFile(ctx, hotkeys.File{Lists: []hotkeys.Spec{o.spec}}, false)
	if err != nil {
		return err
	}
	if len(plan.Edits) == 0 || plan.Edits[0].Before != nil {
		return inList(string(o.spec.Name), hotkeys.ErrListExists)
	}
	list := *plan.Edits[0].After

	t := ops.Validator{Engine: s.Engine, Redis: s.redis, Lists: plan.Result}
	if o.like != "" {
		var id string
		if list.Format, id, err = t.Learn(ctx, list, o.like); err != nil {
			return fmt.Errorf("--like %s: %w", o.like, err)
		}
		o.sampleID = cmp.Or(o.sampleID, id)
	}
	result := addResult{List: list.Spec(), Like: o.like, DryRun: o.dryRun}
	if result.Report, err = o.try(ctx, t, list, o.sampleID); err != nil {
		return err
	}
	if !o.dryRun {
		if err := s.Registry.Commit(ctx, []hotkeys.Edit{{After: &list}}); err != nil {
			return err
		}
		a.beginRun(ctx, s.Registry, list.Name)("added", nil)
	}
	return a.print(result)
}

type addResult struct {
	List   hotkeys.Spec `json:"list"`
	Like   string       `json:"like,omitempty"`
	DryRun bool         `json:"dry_run"`
	ops.Report
}

func (r addResult) writeText(w *strings.Builder) {
	format := "Format"
	if r.Like != "" {
		format += ", learned from " + plain.Line(r.Like)
	}
	fmt.Fprintf(w, "%s: %s\n", format, plain.Line(string(r.List.Format)))
	if r.Sample != nil {
		fmt.Fprintln(w, "Sample:")
		writeBytes(w, *r.Sample)
	}
	writeTrial(w, r.Report)
	if r.DryRun {
		fmt.Fprintf(w, "Dry run: list %q would be added.\n", r.List.Name)
		return
	}
	fmt.Fprintf(w, "Added list %q.\n", r.List.Name)
	if r.Load != nil && r.Load.IDs == 0 {
		fmt.Fprintf(w, "Next, give it ids: preheatd keys add --list %s --ids-file FILE\n", shellWord(string(r.List.Name)))
	}
	if len(r.List.Follow) > 0 {
		fmt.Fprintln(w, "To have its commits followed: preheatd follow setup")
	}
}
