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
	log     *zap.Logger
	command *cobra.Command // the one that is running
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
  preheatd lists add shops --key-pattern 'shop:*' --ttl 10m --query 'SELECT id, name FROM shop WHERE id = ANY($1)'
  preheatd keys add --list shops --ids-file sale.csv
  preheatd warm --list shops
  preheatd run`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) (err error) {
			a.command = command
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
		a.expireCommand(),
		a.inspectCommand(),
		a.keysCommand(),
		a.listsCommand(),
		a.migrateCommand(),
		a.runCommand(),
		a.statusCommand(),
		a.verifyCommand(),
		a.warmCommand(),
		a.followCommand(),
	)
	root.InitDefaultCompletionCmd()
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), globalFlags, globalFlagsPointer, 1))
	a.finish(root)
	return root
}

// The global flags would fill most of each command's help, so only the root's lists them.
const (
	globalFlags        = "Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}"
	globalFlagsPointer = `--json prints the result as JSON. "preheatd --help" lists the flags of every command, such as --postgres-url.`
)

// finish gives the commands below parent what they all have.
func (a *app) finish(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.Runnable() {
			// Cobra would answer a missing or unknown subcommand with the help, and exit code 0.
			command.Args, command.RunE = cobra.ArbitraryArgs, needSubcommand
		}
		if command.Flags().Lookup("list") != nil {
			_ = command.RegisterFlagCompletionFunc("list", a.completeList) // the flag exists
		}
		a.finish(command)
	}
}

func needSubcommand(command *cobra.Command, args []string) error {
	var names []string
	for _, sub := range command.Commands() {
		names = append(names, sub.Name())
	}
	problem := "a subcommand is missing"
	if len(args) > 0 {
		problem = fmt.Sprintf("unknown command %q", args[0])
	}
	return fmt.Errorf("%s: %q takes one of %s", problem, command.CommandPath(), strings.Join(names, ", "))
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
