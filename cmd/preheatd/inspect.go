package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/plain"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/internal/status"
)

func (a *app) inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect KEY",
		Short: "Show why one key is as it is",
		Long: `Show a Redis key's list, value and expiries, how it differs from Postgres, and why it has not been
refreshed. It writes nothing. If Postgres fails, it still shows what Redis has, and exits with 1.`,
		Example: "  preheatd inspect shop:42\n  preheatd inspect 'user:{42}:profile' --json",
		Args:    oneArgument("a Redis key"),
		RunE: a.action(func(ctx context.Context, args []string) error {
			diagnosis, err := a.inspect(ctx, args[0])
			if diagnosis == nil {
				return err
			}
			return errors.Join(a.print(inspectResult{diagnosis}), err)
		}),
	}
}

func (a *app) inspect(ctx context.Context, key string) (*status.Diagnosis, error) {
	rdb, err := a.openRedis(ctx)
	if err != nil {
		return nil, err
	}
	s, err := a.openDatabases(ctx, 0)
	if err != nil {
		diagnosis, _ := status.RedisSide(ctx, casscript.New(rdb), key) // one error is enough to begin with
		return diagnosis, err
	}
	s.useRedis(rdb, a.keyPrefix)
	return status.Key(ctx, s.Engine, key)
}

type inspectResult struct{ *status.Diagnosis }

var verdictTexts = map[ops.Verdict]string{
	ops.Matches:     "agrees",
	ops.Differs:     "differs",
	ops.RowGone:     "has no row, but the key holds one",
	ops.RowAppeared: "has a row, but the key says that there is none",
	ops.KeyAbsent:   "has a row, but the key is absent",
	ops.KeyForeign:  "cannot be compared with a foreign value",
	ops.Unverified:  "could not be read",
}

func (r inspectResult) writeText(w *strings.Builder) {
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "%-16s%s\n", label, plain.Line(text))
		}
	}
	line("Key", r.Key)
	line("List", r.listText())
	line("Runner", r.Runner)
	if r.Writer != "" {
		line("In Redis", r.State+", written by "+r.Writer)
	} else {
		line("In Redis", r.State)
	}
	if r.Value != nil {
		line("Value", excerptText(r.Value))
	}
	line("Logical expiry", r.moment(r.LogicalExpiry))
	if r.RedisExpiry == nil && r.State != policy.KindAbsent.String() {
		line("Redis expiry", "none")
	} else {
		line("Redis expiry", r.moment(r.RedisExpiry))
	}
	line("Next due", r.moment(r.NextDue))
	line("Postgres", verdictTexts[r.Verdict])
	for _, d := range r.Differences {
		line("", differenceText(d))
	}
	rowDiffers := r.Row != nil && r.Verdict != ops.Matches
	if rowDiffers {
		line("Row", excerptText(r.Row))
	}
	if len(r.Reasons) > 0 {
		fmt.Fprintln(w)
	}
	for _, reason := range r.Reasons {
		fmt.Fprintln(w, plain.Line(reason.Text))
	}
	ahead := slices.ContainsFunc(r.Reasons, func(reason status.Reason) bool { return reason.Code == "ahead" })
	if !ahead && (rowDiffers && r.Verdict != ops.KeyForeign || r.Verdict == ops.RowGone) {
		fmt.Fprintln(w, "To refresh it now:", plain.Line(r.warmCommand()))
	}
}

func (r inspectResult) listText() string {
	text := r.List
	if r.ID != "" {
		text += fmt.Sprintf(", id %q", r.ID)
	}
	switch {
	case r.Registered == nil:
		return text
	case *r.Registered:
		return text + ", registered"
	}
	return text + ", not registered"
}

func (r inspectResult) moment(t *time.Time) string {
	switch {
	case t == nil:
		return ""
	case t.Sub(r.Now).Abs() <= status.Instant:
		return "now"
	case t.After(r.Now):
		return fmt.Sprintf("in %s, at %s", roughly(t.Sub(r.Now)), clock(*t, r.Now))
	}
	return fmt.Sprintf("%s ago, at %s", roughly(r.Now.Sub(*t)), clock(*t, r.Now))
}

func (r inspectResult) warmCommand() string {
	command := "preheatd warm --list " + shellWord(r.List)
	if id := r.ID; strings.ContainsAny(id, `,"`) { // --ids is CSV
		command += " --ids " + shellWord(`"`+strings.ReplaceAll(id, `"`, `""`)+`"`)
	} else if id != "" {
		command += " --ids " + shellWord(id)
	}
	return command
}
