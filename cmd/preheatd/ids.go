package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops/idfile"
)

// selection is a list, and perhaps some ids of it.
type selection struct {
	list   string
	ids    []string
	file   string
	column string
}

// withIDs gives a command the selection's flags, and work as its action.
func (s *selection) withIDs(command *cobra.Command, work func(context.Context, *hotkeys.IDSet) error) {
	flags := command.Flags()
	flags.StringVar(&s.list, "list", "", "the list's name")
	// A StringSlice would drop all but the first line of --ids "$(psql …)".
	flags.StringArrayVar(&s.ids, "ids", nil, "`ids`, separated by commas or line breaks")
	flags.StringVar(&s.file, "ids-file", "", "file of ids: one a line, or a CSV with an id column; - is standard input")
	flags.StringVar(&s.column, "column", "", "the CSV column that holds the ids, if it is not named id")
	_ = command.MarkFlagRequired("list") // the flag exists
	command.RunE = action(func(ctx context.Context, _ []string) error {
		chosen, err := s.chosen(ctx, flags)
		if err != nil {
			return err
		}
		return work(ctx, chosen)
	})
}

// chosen returns the ids that were given, or nil if there were no such flags.
// An empty choice is an error: a script's empty variable must not mean every id.
func (s *selection) chosen(ctx context.Context, flags *pflag.FlagSet) (*hotkeys.IDSet, error) {
	switch inline, inFile := flags.Changed("ids"), flags.Changed("ids-file"); {
	case inline && inFile:
		return nil, notBoth("ids", "ids-file")
	case inline:
		ids, err := idfile.Split(strings.Join(s.ids, "\n"))
		if err != nil {
			return nil, usageError("--ids: " + err.Error())
		}
		if ids.Len() == 0 {
			return nil, usageError("--ids is empty")
		}
		return ids, nil
	case inFile:
		return readInput(ctx, "ids-file", s.file, func(r io.Reader) (*hotkeys.IDSet, error) { return idfile.Read(r, s.column) })
	}
	return nil, nil
}

// idsOf returns the chosen ids, or else all of the list's.
func (s *servers) idsOf(ctx context.Context, list hotkeys.List, chosen *hotkeys.IDSet) (*hotkeys.IDSet, error) {
	if chosen == nil {
		ids, err := s.IDs.Read(ctx, list)
		return ids, inList(list.Name, err)
	}
	return chosen, checkTakesIDs(list)
}

func checkTakesIDs(list hotkeys.List) error {
	if list.KeyPattern.Single() {
		return usageError(fmt.Sprintf("list %q is the single key %q, and takes no ids", list.Name, list.KeyPattern))
	}
	return nil
}
