package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/migrations"
)

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "migrate",
		Short:   "Create or upgrade the preheat schema",
		Long:    "Create or upgrade the preheat schema. It is safe to run twice, or from several pods at once.",
		Example: "  preheatd migrate --postgres-url postgres://owner@db/shop",
		RunE: a.action(func(ctx context.Context, _ []string) error {
			pool, err := a.openPostgres(ctx)
			if err != nil {
				return err
			}
			var result migrateResult
			if result.From, result.To, err = migrations.Apply(ctx, pool); err != nil {
				return err
			}
			return a.print(result)
		}),
	}
}

type migrateResult struct {
	From int `json:"from"`
	To   int `json:"to"`
}

func (r migrateResult) writeText(w *strings.Builder) {
	if r.From == r.To {
		fmt.Fprintf(w, "The preheat schema is up to date, at version %d.\n", r.To)
	} else {
		fmt.Fprintf(w, "Migrated the preheat schema from version %d to %d.\n", r.From, r.To)
	}
}
