package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/rebuild"
)

type warmOptions struct {
	selection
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
	o.withIDs(command, func(ctx context.Context, chosen *hotkeys.IDSet) error { return a.warm(ctx, o, chosen) })
	flags := command.Flags()
	flags.BoolVar(&o.overwriteForeign, "overwrite-foreign", false, "replace strings that are not in the list's format")
	flags.BoolVar(&o.dryRun, "dry-run", false, "write nothing, and show current against proposed bytes")
	flags.Uint8Var(&o.show, "show", 10, "how many keys --dry-run shows, up to 255")
	return command
}

func (a *app) warm(ctx context.Context, o warmOptions, chosen *hotkeys.IDSet) error {
	s, err := a.openServers(ctx, 0)
	if err != nil {
		return err
	}
	defer s.close()
	job, err := s.job(ctx, o.list)
	if err != nil {
		return err
	}
	job.Rules.Overwrite = o.overwriteForeign
	run := a.write
	if o.dryRun {
		run = o.preview
	}
	result, err := run(ctx, s, job, chosen)
	if result == nil {
		return err
	}
	if chosen != nil && ctx.Err() == nil {
		result.noteUnregistered(ctx, s.Engine, job.List, chosen)
	}
	return errors.Join(a.print(result), inList(o.list, cmp.Or(err, result.failure())))
}

// write gives no result if it could not begin.
func (a *app) write(ctx context.Context, s *servers, job *rebuild.Job, chosen *hotkeys.IDSet) (*warmResult, error) {
	name := job.List.Name
	scope, err := s.scopeOf(ctx, job.List, chosen)
	if err != nil {
		return nil, err
	}
	finish := a.beginRun(ctx, s.Registry, name)
	if err := job.ValidateUnlessKnown(ctx, scope); err != nil {
		finish("refused", err)
		return nil, inList(name, err)
	}
	meter := startProgress(name, "warming", "to settle", scope.Len())
	summary, err := ops.Warm(ctx, s.Engine, job, scope, s.workers(), func(s *ops.Summary) { meter.setWithPending(s.Ended(), s.Settling) })
	result := newWarmResult(job.List, summary, meter.stop())
	err = result.stopped(err)
	finish(result.counts(), err)
	return &result, err
}

func (s *servers) scopeOf(ctx context.Context, list hotkeys.List, chosen *hotkeys.IDSet) (hotkeys.Scope, error) {
	if chosen != nil {
		return s.IDs.Chosen(list, chosen), checkTakesIDs(list)
	}
	scope, err := s.IDs.All(ctx, list)
	return scope, inList(list.Name, err)
}

// preview is write for --dry-run. The bytes are the best explanation of a refusal, so they are shown with it.
func (o warmOptions) preview(ctx context.Context, s *servers, job *rebuild.Job, chosen *hotkeys.IDSet) (*warmResult, error) {
	ids, err := s.idsOf(ctx, job.List, chosen)
	if err != nil {
		return nil, err
	}
	scope := hotkeys.AllOf(ids)
	if chosen != nil {
		scope = s.IDs.Chosen(job.List, chosen)
	}
	refusal := job.ValidateUnlessKnown(ctx, scope)
	meter := startProgress(job.List.Name, "comparing", "", ids.Len())
	summary, examples, err := ops.Preview(ctx, job, ids, s.workers(), int(o.show), meter.set)
	result := newWarmResult(job.List, summary, meter.stop())
	result.DryRun, result.Examples = true, examples
	return &result, cmp.Or(refusal, result.stopped(err))
}
