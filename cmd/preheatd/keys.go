package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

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
	command.AddCommand(a.withKeysEdit(add, true, addKeys), a.withKeysEdit(remove, false, removeKeys))
	return command
}

func (a *app) withKeysEdit(command *cobra.Command, adding bool, edit func(context.Context, target, *keysResult) error) *cobra.Command {
	require := func(idsGiven bool) error {
		if !idsGiven {
			return usageError("give --ids or --ids-file")
		}
		return nil
	}
	return a.withIDs(command, selection{noRedis: true, adding: adding, require: require}, func(ctx context.Context, t target) error {
		finish := a.beginRun(ctx, t.Registry, t.list.Name)
		result := keysResult{List: t.list.Name, Given: t.chosen.Len(), IDs: t.list.IDCount, Warnings: t.warnings}
		if err := edit(ctx, t, &result); err != nil {
			finish("", err)
			return err
		}
		finish(result.summary, nil)
		return a.print(result)
	})
}

func addKeys(ctx context.Context, t target, r *keysResult) error {
	lists, err := t.Registry.Lists(ctx)
	if err != nil {
		return err
	}
	if err := t.IDs.CheckCollisions(ctx, t.list, t.chosen, lists); err != nil {
		return inList(t.list.Name, err)
	}
	r.Added, err = t.Registry.AddIDs(ctx, t.list, t.chosen)
	r.IDs += r.Added
	r.summary = fmt.Sprintf("%s added, %d registered already", counted(r.Added, "id"), r.Given-r.Added)
	if warning := ops.CapWarning(t.list, r.IDs); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	// None are found if the query cannot be checked: status says why, and the ids may be for a query to come.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if count, example := t.Query(t.list).Malformed(ctx, t.chosen.All()); count > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(`%s will fail to load, such as %v. "preheatd keys remove" takes ids out`, counted(count, "id"), example))
	}
	return err
}

func removeKeys(ctx context.Context, t target, r *keysResult) (err error) {
	r.Removed, err = t.Registry.RemoveIDs(ctx, t.list.Name, t.chosen)
	r.IDs -= r.Removed
	r.summary = fmt.Sprintf("%s removed, %d not registered", counted(r.Removed, "id"), r.Given-r.Removed)
	if t.list.IDsQuery != "" {
		r.Warnings = append(r.Warnings, "the list has an ids_query, and any id that it gives is still kept warm")
	}
	return err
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
