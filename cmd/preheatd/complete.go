package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/plain"
)

// completeList offers the registry's list names, or nothing if it does not answer soon.
func (a *app) completeList(command *cobra.Command, _ []string, _ string) (names []cobra.Completion, directive cobra.ShellCompDirective) {
	directive = cobra.ShellCompDirectiveNoFileComp
	ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
	defer cancel()
	if flagsFromEnvironment(command.Flags()) != nil {
		return nil, directive
	}
	defer a.disconnect()
	registry, _, err := a.openRegistry(ctx)
	if err != nil {
		return nil, directive
	}
	lists, _ := registry.Lists(ctx)
	for _, list := range lists {
		names = append(names, cobra.CompletionWithDesc(plain.Line(list.Name), plain.Line(string(list.KeyPattern))))
	}
	return names, directive
}

func formatNames() []cobra.Completion {
	names := []cobra.Completion{"raw"}
	for _, named := range format.Names() {
		names = append(names, named.Name)
	}
	return names
}
