package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/rebuild"
)

type warmOptions struct {
	selection
	overwriteForeign bool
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
  preheatd warm --list shops --ids-file sale.csv`,
		Args: cobra.NoArgs,
	}
	command.RunE = action(func(ctx context.Context, _ []string) error {
		chosen, err := o.chosen(command)
		if err != nil {
			return err
		}
		return a.warm(ctx, o, chosen)
	})
	o.register(command)
	command.Flags().BoolVar(&o.overwriteForeign, "overwrite-foreign", false, "replace strings that are not in the list's format")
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
	job.OverwriteForeign = o.overwriteForeign
	ids, err := s.idsOf(ctx, job.List, chosen)
	if err == nil {
		err = job.VetUnlessKnown(ctx, ids, chosen != nil)
	}
	if err != nil {
		return inList(o.list, err)
	}

	began := time.Now()
	summary, err := job.Warm(ctx, ids, s.loads+1, func(*rebuild.Summary) {})
	outcome := newWarmResult(job.List, summary, time.Since(began))
	return errors.Join(a.print(outcome), inList(o.list, outcome.failure(err)))
}

type warmResult struct {
	List       string    `json:"list"`
	Total      int       `json:"total"`
	Changed    int       `json:"changed"`
	Unchanged  int       `json:"unchanged"`
	Filled     int       `json:"filled"`
	Missing    int       `json:"missing"`
	Superseded int       `json:"superseded"`
	Foreign    int       `json:"foreign"`
	Failed     int       `json:"failed"`
	NotReached int       `json:"not_reached"`
	Unsettled  int       `json:"unsettled"`
	Seconds    float64   `json:"seconds"`
	Problems   []problem `json:"problems"`
}

type problem struct {
	ID      string `json:"id"`
	Key     string `json:"key"`
	Outcome string `json:"outcome"`
	Cause   string `json:"cause"`
}

func newWarmResult(list hotkeys.List, s rebuild.Summary, took time.Duration) warmResult {
	r := warmResult{
		List: list.Name, Total: s.Total, Changed: s.Counts[rebuild.Changed], Unchanged: s.Counts[rebuild.Unchanged],
		Filled: s.Counts[rebuild.Filled], Missing: s.Counts[rebuild.Missing], Superseded: s.Counts[rebuild.Superseded],
		Foreign: s.Counts[rebuild.Foreign], Failed: s.Counts[rebuild.Failed], NotReached: s.Total - s.Ended(),
		Unsettled: s.Settling, Seconds: took.Seconds(), Problems: []problem{},
	}
	for _, p := range s.Problems {
		r.Problems = append(r.Problems, problem{ID: p.ID, Key: list.KeyPattern.Key(p.ID), Outcome: p.Outcome.String(), Cause: p.Err.Error()})
	}
	return r
}

func (r warmResult) writeText(w io.Writer) {
	fmt.Fprintf(w, "%s: %d keys in %.1fs: %d changed, %d unchanged, %d filled, %d missing, %d superseded, %d foreign, %d failed\n",
		r.List, r.Total, r.Seconds, r.Changed, r.Unchanged, r.Filled, r.Missing, r.Superseded, r.Foreign, r.Failed)
	for _, p := range r.Problems {
		fmt.Fprintf(w, "  id %q: %s: %s\n", p.ID, p.Outcome, p.Cause)
	}
}

// failure is the error that the command ends with, if any. stopped is why it ended early.
func (r warmResult) failure(stopped error) error {
	switch {
	case stopped != nil && len(r.Problems) > 0:
		return fmt.Errorf("stopped, with id %q among those that failed: %w", r.Problems[len(r.Problems)-1].ID, stopped)
	case stopped != nil:
		return fmt.Errorf("stopped: %w", stopped)
	case len(r.Problems) > 0:
		return fmt.Errorf("%d of %d keys were not written; id %q: %s", r.Foreign+r.Failed, r.Total, r.Problems[0].ID, r.Problems[0].Cause)
	}
	return nil
}
