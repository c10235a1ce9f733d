package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/scheduler/follow"
)

func (a *app) followCommand() *cobra.Command {
	const example = "  preheatd follow setup --dry-run\n  preheatd follow setup --follow-url postgres://owner@db/shop"
	var dryRun bool
	setup := &cobra.Command{
		Use:   "setup",
		Short: "Create or update the publication that follow needs",
		Long: `Make the publication "preheatd" hold the tables that lists follow, and no others.
A list is refused, with the fix, if publishing its tables would hurt the application
or miss changes. Run it again whenever a list's follow changes.`,
		Example: example,
		RunE:    a.action(func(ctx context.Context, _ []string) error { return a.setUpFollow(ctx, dryRun) }),
	}
	setup.Flags().BoolVar(&dryRun, "dry-run", false, "print the SQL, and change nothing")
	command := &cobra.Command{
		Use: "follow", Short: "Prepare Postgres for lists that follow commits", Example: example,
	}
	command.AddCommand(setup)
	return command
}

func (a *app) setUpFollow(ctx context.Context, dryRun bool) error {
	url, err := a.followTarget()
	if err != nil {
		return err
	}
	registry, _, err := a.openRegistry(ctx)
	if err != nil {
		return err
	}
	lists, err := registry.Lists(ctx)
	a.disconnect() // it keeps within --max-db-conns
	if err != nil {
		return err
	}
	pool, err := a.openPool(url, 1)
	if err != nil {
		return fmt.Errorf("the followed database: %w", err)
	}
	done, err := follow.Setup(ctx, pool, lists, dryRun)
	if err != nil {
		return err
	}
	failures := []error{a.print(followSetupResult{done, dryRun})}
	for _, name := range slices.Sorted(maps.Keys(done.Refused)) {
		failures = append(failures, inList(name, errors.New(done.Refused[name])))
	}
	return errors.Join(failures...)
}

type followSetupResult struct {
	follow.SetupResult
	DryRun bool `json:"dry_run"`
}

// writeText writes SQL and comments only, so that it can be piped to psql.
func (r followSetupResult) writeText(w *strings.Builder) {
	for _, statement := range r.Statements {
		fmt.Fprintf(w, "%s;\n", statement)
	}
	switch {
	case r.DryRun && len(r.Statements) > 0:
		fmt.Fprintln(w, "-- Dry run: nothing was changed.")
	case len(r.Lists) > 0:
		fmt.Fprintf(w, "-- Publication %s is up to date for the lists %q.\n", follow.Publication, r.Lists)
	case len(r.Refused) == 0:
		fmt.Fprintln(w, "-- No list has follow.")
	}
}
