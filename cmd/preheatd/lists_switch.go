package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
)

// listsSwitchCommand needs only the registry, so that it works while Redis is in trouble.
func (a *app) listsSwitchCommand(verb, short, state string) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Example:           "  preheatd lists " + verb + " shops",
		Args:              oneArgument("a list's name"),
		ValidArgsFunction: a.completeList,
		RunE: a.action(func(ctx context.Context, args []string) error {
			registry, _, err := a.openRegistry(ctx)
			if err != nil {
				return err
			}
			list, err := registry.List(ctx, args[0])
			if err != nil {
				return err
			}
			result := switchResult{List: list.Name, State: state, Changed: true}
			if state != "active" {
				result.Expiry = expiryOf(list)
			}
			if paused := state == "paused"; state == "removed" {
				result.RemovedIDs, err = list.IDCount, registry.Commit(ctx, []hotkeys.Edit{{Before: &list}})
			} else {
				result.Changed, err = list.Paused != paused, registry.SetPaused(ctx, list.Name, paused)
			}
			if err != nil {
				return err
			}
			a.beginRun(ctx, registry, list.Name)(result.summary(), nil)
			return a.print(result)
		}),
	}
}

type switchResult struct {
	List       string  `json:"list"`
	State      string  `json:"state"`
	Changed    bool    `json:"changed"`
	RemovedIDs int     `json:"removed_ids,omitzero"`
	Expiry     *expiry `json:"expiry,omitzero"`
}

func (r switchResult) summary() string {
	switch {
	case !r.Changed:
		return r.State + " already"
	case r.RemovedIDs > 0:
		return r.State + ", with its " + counted(r.RemovedIDs, "id")
	}
	return r.State
}

func (r switchResult) writeText(w *strings.Builder) {
	fmt.Fprintf(w, "List %q is %s.\n", r.List, r.summary())
	if r.Expiry != nil {
		fmt.Fprintln(w, r.Expiry)
	}
}
