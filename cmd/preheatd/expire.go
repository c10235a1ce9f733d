package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/internal/ops"
)

func (a *app) expireCommand() *cobra.Command {
	var all bool
	var grace string
	command := &cobra.Command{
		Use:   "expire --list NAME (--ids IDS | --ids-file FILE | --all)",
		Short: "Shorten TTLs, so that the application's own loader runs",
		Long: `Shorten each key's TTL to the grace period, if it still holds the value that was read a moment before.
It never lengthens a TTL or restores a deleted key, works on any string whatever the list's
format, and keeps to the list's load cap. Unless the list is paused, a daemon refills the keys.`,
		Example: `  preheatd expire --list shops --ids 1,2,3
  preheatd expire --list shops --all --grace 30s`,
	}
	command.Flags().BoolVar(&all, "all", false, "every id of the list")
	command.Flags().StringVar(&grace, "grace", "5s", "how long the keys may still live")
	require := func(idsGiven bool) error {
		if all == idsGiven {
			return usageError("give one of --ids, --ids-file and --all (their variables count too)")
		}
		return nil
	}
	return a.withIDs(command, selection{require: require}, func(ctx context.Context, t target) error { return a.expire(ctx, t, grace) })
}

func (a *app) expire(ctx context.Context, t target, graceText string) error {
	grace, err := t.duration(ctx, "grace", graceText, time.Millisecond)
	if err != nil {
		return err
	}
	ids, err := t.ids(ctx)
	if err != nil {
		return err
	}

	finish := a.beginRun(ctx, t.Registry, t.list.Name)
	result := expireResult{List: t.list.Name, Total: ids.Len(), GraceSeconds: grace.Seconds()}
	meter := startProgress(t.list.Name, "expiring", "", ids.Len())
	result.Expiration, err = ops.Expire(ctx, t.Engine, t.list, ids, grace, t.workers(), meter.set)
	result.Seconds = meter.stop().Seconds()
	result.NotReached = result.Total - result.Ended()
	if err != nil {
		err = fmt.Errorf("stopped with %d of %d keys not reached: %w", result.NotReached, result.Total, err)
	}
	finish(result.counts(), err)
	if err == nil && len(result.Problems) > 0 {
		first := result.Problems[0]
		err = fmt.Errorf("%d of %d keys were not shortened; id %q: %s", result.Foreign+result.Failed, result.Total, first.ID, first.Cause)
	}
	return errors.Join(a.print(result), inList(t.list.Name, err))
}

type expireResult struct {
	List         string  `json:"list"`
	GraceSeconds float64 `json:"grace_seconds"`
	Total        int     `json:"total"`
	ops.Expiration
	NotReached int     `json:"not_reached"`
	Seconds    float64 `json:"seconds"`
}

func (r expireResult) counts() string {
	return fmt.Sprintf("%s in %.1fs: %d shortened to %gs, %d already as short, %d absent, %d superseded, %d foreign, %d failed",
		counted(r.Total, "key"), r.Seconds, r.Shortened, r.GraceSeconds, r.AlreadyShort, r.Absent, r.Superseded, r.Foreign, r.Failed)
}

func (r expireResult) writeText(w *strings.Builder) {
	fmt.Fprintf(w, "%s: %s\n", r.List, r.counts())
	writeFindings(w, r.Problems, r.Foreign+r.Failed)
	if r.Total == 0 {
		writeWarnings(w, []string{noIDsWarning})
	}
}
