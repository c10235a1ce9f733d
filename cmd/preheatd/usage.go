package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
)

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

// noArguments is cobra.NoArgs, which would call a stray word an unknown command.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q takes only flags, and %q belongs to none", command.CommandPath(), args[0])
	}
	return nil
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%q takes one argument, %s, and got %d", command.CommandPath(), what, len(args))
		}
		return nil
	}
}

func notBoth(flag, other string) error {
	return usageError(fmt.Sprintf("give --%s or --%s, not both (their variables count too)", flag, other))
}

// duration reads a flag in Go's spelling or Postgres's.
func (s *servers) duration(ctx context.Context, flag, text string, least time.Duration) (time.Duration, error) {
	duration, err := s.Registry.Duration(ctx, text)
	if errors.Is(err, hotkeys.ErrDuration) {
		return 0, usageError(fmt.Sprintf("--%s %v", flag, err))
	}
	if err == nil && duration < least {
		return 0, usageError(fmt.Sprintf("--%s must be at least %s", flag, least))
	}
	return duration, err
}
