package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
)

type listSwitch func(context.Context, *hotkeys.Registry, hotkeys.List) (switchResult, error)

// listsSwitchCommand needs only the registry, so that it works while Redis is in trouble.
func (a *app) listsSwitchCommand(verb, short string, change listSwitch) *cobra.Command {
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
			result, err := change(ctx, registry, list)
			if err != nil {
				return err
			}
			a.beginRun(ctx, registry, list.Name)(result.summary(), nil)
			return a.print(result)
		}),
	}
}

func pauseList(ctx context.Context, registry *hotkeys.Registry, list hotkeys.List) (switchResult, error) {
	return switchResult{List: list.Name, State: "paused", Changed: !list.Paused, Expiry: expiryOf(list)}, registry.SetPaused(ctx, list.Name, true)
}

func resumeList(ctx context.Context, registry *hotkeys.Registry, list hotkeys.List) (switchResult, error) {
	return switchResult{List: list.Name, State: "active", Changed: list.Paused}, registry.SetPaused(ctx, list.Name, false)
}

func removeList(ctx context.Context, registry *hotkeys.Registry, list hotkeys.List) (switchResult, error) {
	result := switchResult{List: list.Name, State: "removed", Changed: true, Expiry: expiryOf(list), RemovedIDs: list.IDCount}
	return result, registry.Commit(ctx, []hotkeys.Edit{{Before: &list}})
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
