package main

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
)

// version is set by the linker in a release.
var version string

// app is what every command shares.
type app struct {
	settings
	log     *zap.Logger
	command *cobra.Command // the one that is running
	closers []func()       // of its connections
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
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.prepare,
	}
	a.register(root.PersistentFlags())
	root.AddCommand(
		a.demoCommand(),
		a.expireCommand(),
		a.followCommand(),
		a.inspectCommand(),
		a.keysCommand(),
		a.listsCommand(),
		a.migrateCommand(),
		a.runCommand(),
		a.statusCommand(),
		a.verifyCommand(),
		a.warmCommand(),
	)
	root.InitDefaultCompletionCmd()
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), globalFlags, globalFlagsPointer, 1))
	a.finish(root)
	return root
}

// prepare completes the settings of the command that is about to run.
func (a *app) prepare(command *cobra.Command, _ []string) (err error) {
	a.command = command
	if err := flagsFromEnvironment(command.Flags()); err != nil {
		return err
	}
	if err := a.validate(); err != nil {
		return err
	}
	a.log, err = newLogger(a.logLevel, a.logFormat)
	return err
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
		if command.Args == nil {
			command.Args = noArguments
		}
		if command.ValidArgsFunction == nil {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
		if command.Flags().Lookup("list") != nil {
			_ = command.RegisterFlagCompletionFunc("list", a.completeList) // the flag exists
		}
		a.finish(command)
	}
}

// action adapts a command's work to cobra, so that its errors exit with 1 and not as wrong usage.
func (a *app) action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		defer a.disconnect()
		err := work(command.Context(), args)
		if _, coded := errors.AsType[*exitError](err); err == nil || coded {
			return err
		}
		return &exitError{code: exitFailed, cause: err}
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return version
}
