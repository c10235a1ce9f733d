package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops"
)

func (a *app) keysCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "keys",
		Short:   "Add or remove a list's ids",
		Example: "  preheatd keys add --list shops --ids-file sale.csv\n  preheatd keys remove --list shops --ids 1,2,3",
	}
	add := &cobra.Command{
		Use:   "add --list NAME (--ids IDS | --ids-file FILE)",
		Short: "Register ids",
		Long: `Register ids, all or none, after the list's others and in their order: the first are refilled first.
One that is registered already keeps its place. A running daemon warms the new ones within seconds.`,
		Example: `  preheatd keys add --list shops --ids 1,2,3
  preheatd keys add --list shops --ids-file sale.csv --column shop_id
  psql -Atc 'SELECT id FROM shop ORDER BY sales DESC LIMIT 10000' | preheatd keys add --list shops --ids-file -`,
	}
	remove := &cobra.Command{
		Use:     "remove --list NAME (--ids IDS | --ids-file FILE)",
		Short:   "Stop keeping ids warm",
		Long:    "Remove ids from the list, all or none. Their keys stay in Redis until they expire.",
		Example: "  preheatd keys remove --list shops --ids-file sale.csv",
	}
	command.AddCommand(a.withKeysEdit(add, addKeys), a.withKeysEdit(remove, removeKeys))
	return command
}

type keysEdit func(context.Context, *servers, hotkeys.List, *hotkeys.IDSet) (keysResult, error)

func (a *app) withKeysEdit(command *cobra.Command, edit keysEdit) *cobra.Command {
	var o selection
	o.withIDs(command, func(ctx context.Context, chosen *hotkeys.IDSet) error {
		if chosen == nil {
			return usageError("give --ids or --ids-file")
		}
		return a.editKeys(ctx, o.list, chosen, edit)
	})
	return command
}

func (a *app) editKeys(ctx context.Context, name string, chosen *hotkeys.IDSet, edit keysEdit) error {
	s, err := a.openDatabases(ctx, 0)
	if err != nil {
		return err
	}
	defer s.close()
	list, err := s.Registry.List(ctx, name)
	if err != nil {
		return err
	}
	if err := checkTakesIDs(list); err != nil {
		return err
	}
	finish := a.beginRun(ctx, s.Registry, name)
	result, err := edit(ctx, s, list, chosen)
	if err != nil {
		finish("", err)
		return err
	}
	finish(result.summary, nil)
	return a.print(result)
}

func addKeys(ctx context.Context, s *servers, list hotkeys.List, ids *hotkeys.IDSet) (keysResult, error) {
	lists, err := s.Registry.Lists(ctx)
	if err != nil {
		return keysResult{}, err
	}
	if err := s.IDs.CheckCollisions(ctx, list, ids, lists); err != nil {
		return keysResult{}, inList(list.Name, err)
	}
	added, err := s.Registry.AddIDs(ctx, list, ids)
	r := keysResult{List: list.Name, Given: ids.Len(), Added: added, IDs: list.IDCount + added, Warnings: []string{}}
	r.summary = fmt.Sprintf("%s added, %d registered already", counted(added, "id"), r.Given-added)
	if warning := ops.CapWarning(list, r.IDs); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	if warning := malformedWarning(ctx, s, list, ids); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	return r, err
}

// malformedWarning is silent if the query cannot be checked: status says why, and the ids may be for a query to come.
func malformedWarning(ctx context.Context, s *servers, list hotkeys.List, ids *hotkeys.IDSet) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	count, example := s.Query(list).Malformed(ctx, ids.All())
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(`%s will fail to load, such as %v. "preheatd keys remove" takes ids out`, counted(count, "id"), example)
}

func removeKeys(ctx context.Context, s *servers, list hotkeys.List, ids *hotkeys.IDSet) (keysResult, error) {
	removed, err := s.Registry.RemoveIDs(ctx, list.Name, ids)
	r := keysResult{List: list.Name, Given: ids.Len(), Removed: removed, IDs: list.IDCount - removed, Warnings: []string{}}
	r.summary = fmt.Sprintf("%s removed, %d not registered", counted(removed, "id"), r.Given-removed)
	if list.IDsQuery != "" {
		r.Warnings = append(r.Warnings, "the list has an ids_query, and any id that it gives is still kept warm")
	}
	return r, err
}

type keysResult struct {
	List     string   `json:"list"`
	Given    int      `json:"given"`
	Added    int      `json:"added"`
	Removed  int      `json:"removed"`
	IDs      int      `json:"ids"`
	Warnings []string `json:"warnings"`
	summary  string
}

func (r keysResult) writeText(w *strings.Builder) {
	fmt.Fprintf(w, "%s: %s; it now has %d.\n", r.List, r.summary, r.IDs)
	writeWarnings(w, r.Warnings)
}
