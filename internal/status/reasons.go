package status

import (
	"context"
	"slices"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/policy"
)

// Instant is how far from Now a time still counts as now: a diagnosis reads the clock more than once.
const Instant = 100 * time.Millisecond

// explain gives every reason why the key is not being refreshed, or else when it will be.
func (d *Diagnosis) explain(ctx context.Context, shared *coord.Coord, list hotkeys.List, c *ops.Comparison) error {
	d.explainObstacles(list, c)
	shard := coord.Shard{List: list.Name, Index: hotkeys.ShardOf([]byte(d.ID), list.Shards)}
	reports, err := shared.Reports(ctx, []coord.Shard{shard})
	if err != nil {
		return err
	}
	report := reports[0]
	if !list.Paused {
		d.explainRunner(report, c)
	}

	scheduled := !list.Paused && (d.Registered == nil || *d.Registered)
	rightlyAbsent := d.kind == policy.KindAbsent && c.Outcome == policy.Missing
	if scheduled && d.kind != policy.KindForeign && !rightlyAbsent {
		d.NextDue = timeOf(d.due)
	}
	blocked := len(d.Reasons) > 0
	due := d.NextDue != nil && !d.NextDue.After(d.Now.Add(Instant))
	switch {
	case report.Ahead > 0 && d.Runner != "" && d.Verdict == ops.Differs && c.Key.HoldsNumber():
		d.because("ahead", "It may be a counter that is ahead of Postgres, so it is replaced only once it has stood for a whole period.")
	case due && report.Throttled && d.Runner != "":
		d.because("throttled", "It is due, but the list is throttled: %d keys wait behind its cap of %d a second.", report.Backlog, list.MaxKeysPerSecond)
	case blocked:
	case d.kind == policy.KindProvisional:
		d.because("provisional", "It has just been filled, and is read again within seconds in case the row was changing.")
	case due:
		d.because("due", "It is due. %s has %d keys waiting and %d not yet checked, and refreshes %.0f a second.",
			report.Runner, report.Backlog, report.Unchecked, report.Rate)
	case d.Verdict == ops.Matches:
		d.because("fresh", "Nothing is wrong: it agrees with Postgres.")
	default:
		d.because("not_due", "The row differs from what was cached, and the key is not due yet.")
		return d.explainFollowing(ctx, shared, list)
	}
	return nil
}

func (d *Diagnosis) explainObstacles(list hotkeys.List, c *ops.Comparison) {
	if d.Registered != nil && !*d.Registered {
		d.because("not_registered", `The id is not registered, so no daemon refreshes it. "keys add" registers it.`)
	}
	if list.Paused {
		d.because("paused", `The list is paused, so daemons skip it. "lists resume" starts it again.`)
	}
	switch {
	case c.Outcome == policy.Foreign && c.Key.Stored.Err != nil:
		d.because("foreign", "The key is foreign, so it is left alone: %v.", c.Err)
	case c.Outcome == policy.Foreign:
		d.because("foreign", `The value is foreign, so it is left alone: %v. "warm --overwrite-foreign" replaces it.`, c.Err)
	case c.Outcome == policy.Failed:
		d.because("failing", "Its load is failing, so the key keeps what it has: %v.", c.Err)
	}
}

func (d *Diagnosis) explainRunner(report coord.Report, c *ops.Comparison) {
	now := d.Now.UnixMilli()
	ago := func(at int64) string {
		return hotkeys.SpellDuration((time.Duration(max(0, now-at)) * time.Millisecond).Round(time.Second))
	}
	switch {
	case report.At == 0:
		d.because("no_runner", `No daemon is running the list. Start "preheatd run", with the same Redis and --key-prefix.`)
		return
	case report.Until <= now:
		d.because("no_runner", "No daemon is running the list. The last was %s, %s ago.", report.Runner, ago(report.At))
		return
	}
	d.Runner = report.Runner
	trouble := slices.IndexFunc(report.Troubles, func(t coord.Trouble) bool { return t.ID == d.ID })
	switch {
	case report.Broken != "":
		d.because("broken", "The list is broken, so %s skips it: %s.", report.Runner, report.Broken)
	case c.Err != nil, report.Ahead > 0 && c.Key.HoldsNumber(): // said elsewhere
	case trouble >= 0:
		d.because("failing", "Its last refresh by %s failed, and will be tried again: %s.", report.Runner, report.Troubles[trouble].Cause)
	case report.LastErrorAt > report.LastSuccess && d.due <= now:
		d.because("failing", "Refreshes by %s are failing, last %s ago: %s.", report.Runner, ago(report.LastErrorAt), report.LastError)
	}
}

func (d *Diagnosis) explainFollowing(ctx context.Context, shared *coord.Coord, list hotkeys.List) error {
	if len(list.Follow) == 0 {
		d.because("not_followed", "The list has no follow, so a commit waits for the key's next refresh.")
		return nil
	}
	report, err := shared.FollowReport(ctx)
	if err != nil {
		return err
	}
	if following, problem := report.Following(list.Name, d.Now.UnixMilli()); following {
		d.because("followed", "Commits are followed, so this change is on its way, or was to a table that follow does not name.")
	} else {
		d.because("not_followed", "Commits are not being followed: %s.", problem)
	}
	return nil
}
