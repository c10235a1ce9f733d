package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/internal/ops"
)

type verifyOptions struct {
	sample      uint32
	wait        string
	allowAbsent bool
	show        uint16
}

func (a *app) verifyCommand() *cobra.Command {
	var o verifyOptions
	command := &cobra.Command{
		Use:   "verify --list NAME",
		Short: "Compare Redis with Postgres",
		Long: `Compare the data of a list's keys with their rows, within the list's load cap. It writes nothing.

Drift is a key that holds other data, a row that is gone, "no row" for a row that exists, or a foreign
value, or that is absent although there is a row. Such keys are read again after a wait, so that a
write in flight is not drift. The exit code is 3 if there is drift.`,
		Example: `  preheatd verify --list shops
  preheatd verify --list shops --sample 1000 --allow-absent
  preheatd verify --list shops --ids-file sale.csv`,
	}
	flags := command.Flags()
	flags.Uint32Var(&o.sample, "sample", 0, "compare only this many ids, chosen at random")
	flags.StringVar(&o.wait, "wait", "3s", "time before keys that differ are read again")
	flags.BoolVar(&o.allowAbsent, "allow-absent", false, "do not count an absent key as drift")
	flags.Uint16Var(&o.show, "show", 100, "how many ids to name, up to 65535")
	return a.withIDs(command, selection{}, func(ctx context.Context, t target) error { return a.verify(ctx, t, o) })
}

func (a *app) verify(ctx context.Context, t target, o verifyOptions) error {
	wait, err := t.duration(ctx, "wait", o.wait, 0)
	if err != nil {
		return err
	}
	job, err := t.Job(t.list)
	if err != nil {
		return inList(t.list.Name, err)
	}
	ids, err := t.ids(ctx)
	if err != nil {
		return err
	}
	t.noteCounters(ctx, "they may show as drift")
	result := verifyResult{List: t.list.Name, Total: ids.Len()}
	if o.sample > 0 {
		ids = ids.Pick(int(o.sample))
	}

	var found ops.Verification
	meter := startProgress(t.list.Name, "verifying", "to read again", ids.Len())
	err = ops.WhileUnedited(ctx, t.Registry, t.list, func(ctx context.Context) (err error) {
		found, err = ops.Verify(ctx, job, ids, ops.VerifyOptions{
			Workers: t.workers(), Wait: wait, AllowAbsent: o.allowAbsent, Named: max(1, int(o.show)),
			Progress: meter.setWithPending,
		})
		return err
	})
	result.fill(found, ids.Len(), meter.stop())
	return cmp.Or(a.print(result), result.failure(err))
}

type verifyResult struct {
	List        string        `json:"list"`
	Total       int           `json:"total"`
	Checked     int           `json:"checked"`
	Matches     int           `json:"matches"`
	Drifted     int           `json:"drifted"`
	Different   int           `json:"different"`
	RowGone     int           `json:"row_gone"`
	RowAppeared int           `json:"row_appeared"`
	Absent      int           `json:"absent"`
	Foreign     int           `json:"foreign"`
	Changing    int           `json:"changing"`
	Failed      int           `json:"failed"`
	Overdue     int           `json:"overdue"`
	NotReached  int           `json:"not_reached"`
	Seconds     float64       `json:"seconds"`
	Findings    []ops.Finding `json:"findings"`
}

func (r *verifyResult) fill(v ops.Verification, asked int, took time.Duration) {
	for _, count := range v.Counts {
		r.Checked += count
	}
	r.Matches, r.Different, r.Absent = v.Counts[ops.Matches], v.Counts[ops.Differs], v.Counts[ops.KeyAbsent]
	r.RowGone, r.RowAppeared = v.Counts[ops.RowGone], v.Counts[ops.RowAppeared]
	r.Foreign, r.Changing, r.Failed = v.Counts[ops.KeyForeign], v.Counts[ops.Changing], v.Counts[ops.Unverified]
	r.Drifted, r.Overdue, r.NotReached, r.Seconds, r.Findings = v.Drifted, v.Overdue, asked-r.Checked, took.Seconds(), v.Findings
}

func (r verifyResult) writeText(w *strings.Builder) {
	fmt.Fprintf(w, "%s: %d of %s in %.1fs: %d match, %d different, %d row gone, %d row appeared, %d absent, %d foreign, %d changing, %d failed\n",
		r.List, r.Checked, counted(r.Total, "key"), r.Seconds, r.Matches, r.Different, r.RowGone, r.RowAppeared, r.Absent, r.Foreign, r.Changing, r.Failed)
	writeFindings(w, r.Findings, r.Drifted+r.Changing+r.Failed)
	if r.Overdue > 0 {
		writeWarnings(w, []string{"past the logical expiry, though with the right data: " + counted(r.Overdue, "key")})
	}
	if r.Total == 0 {
		writeWarnings(w, []string{noIDsWarning})
	}
}

// failure puts drift before a failed id, so that one bad id does not hide it for good.
func (r verifyResult) failure(stopped error) error {
	switch {
	case stopped != nil:
		return inList(r.List, fmt.Errorf("stopped with %s not verified: %w", counted(r.NotReached, "key"), stopped))
	case r.Drifted > 0:
		return &exitError{code: exitDrift, cause: inList(r.List, fmt.Errorf("drift in %d of %d keys, such as id %q", r.Drifted, r.Checked, r.Findings[0].ID))}
	case r.Failed > 0:
		return inList(r.List, fmt.Errorf("%d of %d keys could not be verified; id %q: %s", r.Failed, r.Checked, r.Findings[0].ID, r.Findings[0].Cause))
	}
	return nil
}
