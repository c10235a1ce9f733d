package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/rebuild"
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
		a.listsSwitchCommand("pause", "Have the daemons skip a list", pauseList),
		a.listsSwitchCommand("resume", "Have the daemons run a paused list again", resumeList),
		a.listsSwitchCommand("remove", "Remove a list and its ids, and leave its keys to expire", removeList),
	)
	return command
}

func (a *app) listsShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show [NAME...]",
		Short:             `Print lists as the YAML that "lists apply" reads`,
		Example:           "  preheatd lists show > lists.yaml\n  preheatd lists show shops --json",
		ValidArgsFunction: a.completeList,
		RunE: action(func(ctx context.Context, names []string) error {
			registry, pool, err := a.openRegistry(ctx)
			if err != nil {
				return err
			}
			defer pool.Close()
			lists := make([]hotkeys.List, len(names))
			if len(names) == 0 {
				lists, err = registry.Lists(ctx)
			}
			for i := 0; i < len(names) && err == nil; i++ {
				lists[i], err = registry.List(ctx, names[i])
			}
			if err != nil {
				return err
			}
			return a.print(showResult(hotkeys.FileOf(lists)))
		}),
	}
}

type showResult hotkeys.File

func (r showResult) writeText(w *strings.Builder) {
	_ = hotkeys.File(r).WriteYAML(w) // plain fields always marshal
}

type listSwitch func(context.Context, *hotkeys.Registry, hotkeys.List) (switchResult, error)

// listsSwitchCommand needs only the registry, so that it works while Redis is in trouble.
func (a *app) listsSwitchCommand(verb, short string, change listSwitch) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Example:           "  preheatd lists " + verb + " shops",
		Args:              oneArgument("a list's name"),
		ValidArgsFunction: a.completeList,
		RunE: action(func(ctx context.Context, args []string) error {
			registry, pool, err := a.openRegistry(ctx)
			if err != nil {
				return err
			}
			defer pool.Close()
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

// expiry is what becomes of keys that were being kept warm, and now are not.
type expiry struct {
	FirstAt   time.Time  `json:"first_at"`
	AllBy     time.Time  `json:"all_by"`
	DroppedBy *time.Time `json:"dropped_by"` // nil if they have no Redis TTL
	now       time.Time
}

func expiryOf(list hotkeys.List) *expiry {
	now := time.Now().UTC().Truncate(time.Second)
	e := &expiry{FirstAt: now.Add(list.Ahead()), AllBy: now.Add(list.TTL), now: now}
	if list.Paused {
		e.FirstAt = now
	}
	if kept := rebuild.OutlookOf(list).RedisTTL; kept > 0 {
		e.DroppedBy = new(now.Add(kept))
	}
	return e
}

func (e *expiry) String() string {
	text := fmt.Sprintf("Its keys start to expire in about %s, at %s,", roughly(e.FirstAt.Sub(e.now)), clock(e.FirstAt, e.now))
	if e.FirstAt.Equal(e.now) {
		text = "Its keys may have started to expire,"
	}
	text += fmt.Sprintf(" and all will have by %s.", clock(e.AllBy, e.now))
	switch {
	case e.DroppedBy == nil:
		text += " They have no Redis TTL, so they stay there."
	case e.DroppedBy.After(e.AllBy):
		text += fmt.Sprintf(" Redis drops those that have a TTL by %s.", clock(*e.DroppedBy, e.now))
	}
	return text
}
