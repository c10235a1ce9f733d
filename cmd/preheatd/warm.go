package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/rebuild"
)

type warmOptions struct {
	overwriteForeign, dryRun bool
	show                     uint8
}

func (a *app) warmCommand() *cobra.Command {
	var o warmOptions
	command := &cobra.Command{
		Use:   "warm --list NAME",
		Short: "Preheat a list now",
		Long: `Load and write a list's keys now, due or not, with or without a daemon, paused or not.
It keeps to the list's load cap, and returns when its fills have settled.`,
		Example: `  preheatd warm --list shops
  preheatd warm --list shops --ids 1,2,3
  preheatd warm --list shops --ids-file sale.csv --dry-run`,
	}
	flags := command.Flags()
	flags.BoolVar(&o.overwriteForeign, "overwrite-foreign", false, "replace strings that are not in the list's format")
	flags.BoolVar(&o.dryRun, "dry-run", false, "write nothing, and show current against proposed bytes")
	flags.Uint8Var(&o.show, "show", 10, "how many keys --dry-run shows, up to 255")
	return a.withIDs(command, selection{}, func(ctx context.Context, t target) error { return a.warm(ctx, t, o) })
}

func (a *app) warm(ctx context.Context, t target, o warmOptions) error {
	job, err := t.Job(t.list)
	if err != nil {
		return inList(t.list.Name, err)
	}
	job.Rules.Overwrite = o.overwriteForeign
	t.noteCounters(ctx, "warm replaces them with their rows")
	run := a.write
	if o.dryRun {
		run = o.preview
	}
	result, err := run(ctx, t, job)
	if result == nil {
		return err
	}
	if t.chosen != nil && ctx.Err() == nil {
		result.noteUnregistered(ctx, t)
	}
	return errors.Join(a.print(result), inList(t.list.Name, cmp.Or(err, result.failure())))
}

// write gives no result if it could not begin.
func (a *app) write(ctx context.Context, t target, job *rebuild.Job) (*warmResult, error) {
	name := t.list.Name
	scope, err := t.scope(ctx)
	if err != nil {
		return nil, inList(name, err)
	}
	finish := a.beginRun(ctx, t.Registry, name)
	if err := job.ValidateUnlessKnown(ctx, scope); err != nil {
		finish("refused", err)
		return nil, inList(name, err)
	}
	meter := startProgress(name, "warming", "to settle", scope.Len())
	summary, err := ops.Warm(ctx, t.Engine, job, scope, t.workers(), func(s *ops.Summary) { meter.setWithPending(s.Ended(), s.Settling) })
	result := newWarmResult(t.list, summary, meter.stop())
	err = result.stopped(err)
	finish(result.counts(), err)
	return &result, err
}

func (t target) noteCounters(ctx context.Context, consequence string) {
	reports, _ := t.Coord.Reports(ctx, coord.ShardsOf(t.list.Name, t.list.Shards)) // the command meets any error next
	if slices.ContainsFunc(reports, func(r coord.Report) bool { return r.Ahead > 0 }) {
		note("warning: some of the list's numbers may be counters that are ahead of Postgres; " + consequence)
	}
}

func (t target) scope(ctx context.Context) (hotkeys.Scope, error) {
	if t.chosen != nil {
		return t.IDs.Chosen(t.list, t.chosen), nil
	}
	return t.IDs.All(ctx, t.list)
}

// preview is write for --dry-run. The bytes are the best explanation of a refusal, so they are shown with it.
func (o warmOptions) preview(ctx context.Context, t target, job *rebuild.Job) (*warmResult, error) {
	ids, err := t.ids(ctx)
	if err != nil {
		return nil, err
	}
	scope := hotkeys.AllOf(ids)
	if t.chosen != nil {
		scope = t.IDs.Chosen(t.list, ids)
	}
	refusal := job.ValidateUnlessKnown(ctx, scope)
	meter := startProgress(t.list.Name, "comparing", "", ids.Len())
	summary, examples, err := ops.Preview(ctx, job, ids, t.workers(), int(o.show), meter.set)
	result := newWarmResult(t.list, summary, meter.stop())
	result.DryRun, result.Examples = true, examples
	return &result, cmp.Or(refusal, result.stopped(err))
}
