package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
)

func (a *app) listsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "lists",
		Short:   "Add, show, change, pause or remove lists",
		Example: "  preheatd lists show > lists.yaml\n  preheatd lists apply -f lists.yaml --dry-run\n  preheatd lists pause shops",
	}
	command.AddCommand(
		a.listsAddCommand(),
		a.listsApplyCommand(),
		a.listsShowCommand(),
		a.listsSwitchCommand("pause", "Have the daemons skip a list", "paused"),
		a.listsSwitchCommand("resume", "Have the daemons run a paused list again", "active"),
		a.listsSwitchCommand("remove", "Remove a list and its ids, and leave its keys to expire", "removed"),
	)
	return command
}

func (a *app) listsShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show [NAME...]",
		Short:             `Print lists as the YAML that "lists apply" reads`,
		Example:           "  preheatd lists show > lists.yaml\n  preheatd lists show shops --json",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: a.completeList,
		RunE: a.action(func(ctx context.Context, names []string) error {
			registry, _, err := a.openRegistry(ctx)
			if err != nil {
				return err
			}
			lists, err := namedLists(ctx, registry, names...)
			if err != nil {
				return err
			}
			return a.print(showResult(hotkeys.FileOf(lists)))
		}),
	}
}

// namedLists returns those lists, or all if none is named.
func namedLists(ctx context.Context, registry *hotkeys.Registry, names ...string) (lists []hotkeys.List, err error) {
	if len(names) == 0 {
		return registry.Lists(ctx)
	}
	lists = make([]hotkeys.List, len(names))
	for i, name := range names {
		if lists[i], err = registry.List(ctx, name); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

type showResult hotkeys.File

func (r showResult) writeText(w *strings.Builder) {
	_ = hotkeys.File(r).WriteYAML(w) // plain fields always marshal
}
