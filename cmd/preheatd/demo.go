package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/preheatd/preheatd/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Show preheatd at work on throwaway servers",
		Long: `Show preheatd at work, in about 40 seconds: three replicas and an application under read load.

It starts a Postgres and a Redis of its own, whose programs must be installed, and removes
them at the end. It takes no flag but --json, and ignores the flags' PREHEATD_* variables.
It exits with 1 if a scene does not turn out as promised.`,
		Example: "  preheatd demo\n  preheatd demo --json > figures.json",
		// This takes the place of the root's, which reads the variables.
		PersistentPreRunE: func(command *cobra.Command, _ []string) (err error) {
			command.Flags().Visit(func(flag *pflag.Flag) {
				if flag.Name != "json" {
					err = fmt.Errorf("the demo runs on servers and settings of its own, and takes no --%s", flag.Name)
				}
			})
			if err == nil {
				a.log, err = newLogger(a.logLevel, a.logFormat)
			}
			return err
		},
		RunE: a.action(func(ctx context.Context, _ []string) error { return a.demo(ctx) }),
	}
}

func (a *app) demo(ctx context.Context) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	story := os.Stdout
	if a.json {
		story = os.Stderr
	}
	report, err := demo.Run(ctx, binary, story)
	if ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	}
	if len(report.Scenes) == 0 {
		return err
	}
	return errors.Join(err, a.print(demoResult(report)))
}

type demoResult demo.Report

func (r demoResult) writeText(w *strings.Builder) {
	if r.OK {
		w.WriteString(`
Every scene turned out as promised, and the demo's servers are gone.
On your own servers, begin with "preheatd migrate" and "preheatd lists add".
`)
	}
}
