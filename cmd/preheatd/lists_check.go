package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/status"
)

// checkOptions are shared by the commands that try a list before they register it.
type checkOptions struct{ dryRun, skipChecks bool }

func (o *checkOptions) register(command *cobra.Command) {
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "check and show, but change nothing")
	command.Flags().BoolVar(&o.skipChecks, "skip-checks", false, "do not try the SQL or look at live keys, as for a table that is yet to come")
}

func (o *checkOptions) try(ctx context.Context, t ops.Validator, list hotkeys.List, sampleID string) (report ops.Report, err error) {
	if o.skipChecks {
		report, err = t.Static(list)
	} else {
		report, err = t.Run(ctx, list, sampleID)
	}
	return report, inList(list.Name, err)
}

func writeTrial(w *strings.Builder, report ops.Report) {
	if report.Load != nil {
		fmt.Fprintf(w, "Load on Postgres: %s.\n", loadText(*report.Load))
	}
	writeWarnings(w, report.Warnings)
}

func loadText(load ops.Load) string {
	const supposedIDs = 10_000
	period := roughly(time.Duration(load.PeriodSeconds * float64(time.Second)))
	switch {
	case load.IDs == 0:
		return fmt.Sprintf("each row is read every %s, in batches: about %s rows a second for every %s ids",
			period, status.Rate(supposedIDs/load.PeriodSeconds), status.Number(supposedIDs))
	case load.RowsPerSecond < 1:
		return fmt.Sprintf("%s every %s", counted(load.IDs, "row"), period)
	}
	return fmt.Sprintf("%s rows every %s, in batches: about %s a second", status.Number(load.IDs), period, status.Rate(load.RowsPerSecond))
}
