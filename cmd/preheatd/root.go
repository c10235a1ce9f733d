package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
)

// version is set by the linker in a release.
var version string

// app is what every command shares.
type app struct {
	settings
	log *zap.Logger
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "preheatd",
		Short: "Keep hot Redis keys warm from Postgres",
		Long: `preheatd keeps hot Redis keys warm from Postgres, and never writes over a newer value.

Every flag has a variable: --postgres-url is PREHEATD_POSTGRES_URL, and so on.
Exit codes: 0 done, 1 something failed, 2 wrong usage, 3 verify found drift.`,
		Example: `  export PREHEATD_POSTGRES_URL=postgres://app@db/shop PREHEATD_REDIS_URL=redis://cache:6379
  preheatd migrate
  preheatd warm --list shops
  preheatd run`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) (err error) {
			if err = flagsFromEnvironment(command.Flags()); err == nil {
				err = a.validate()
			}
			if err == nil {
				a.log, err = newLogger(a.logLevel, a.logFormat)
			}
			return err
		},
	}
	a.register(root.PersistentFlags())
	root.AddCommand(
		a.demoCommand(),
		a.migrateCommand(),
		a.runCommand(),
		a.statusCommand(),
		a.warmCommand(),
	)
	return root
}

// action adapts a command's work to cobra, so that its errors exit with 1 and not as wrong usage.
func action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := work(command.Context(), args)
		if _, coded := errors.AsType[*exitError](err); err == nil || coded {
			return err
		}
		return &exitError{code: exitFailed, cause: err}
	}
}

// flagsFromEnvironment sets each flag that the command line did not from its PREHEATD_ variable.
func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag.Name)
		if value := os.Getenv(name); value != "" && !flag.Changed && err == nil && flag.Name != "help" && flag.Name != "version" {
			if err = flags.Set(flag.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return err
}

func variableOf(flag string) string {
	return "PREHEATD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return version
}
