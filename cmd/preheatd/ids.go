package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/idfile"
)

// selection is a list, and perhaps some ids of it.
type selection struct {
	list   string
	ids    []string
	file   string
	column string
}

func (s *selection) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&s.list, "list", "", "the list's name")
	flags.StringSliceVar(&s.ids, "ids", nil, "ids, separated by commas")
	flags.StringVar(&s.file, "ids-file", "", "file of ids: one a line, or a CSV with an id column; - is standard input")
	flags.StringVar(&s.column, "column", "", "the CSV column that holds the ids, if it is not named id")
	_ = command.MarkFlagRequired("list")
	command.MarkFlagsMutuallyExclusive("ids", "ids-file")
}

// chosen returns the ids that were given, or nil if there were no such flags.
// An empty choice is an error: a script's empty variable must not mean every id.
func (s *selection) chosen(command *cobra.Command) (*hotkeys.IDSet, error) {
	var ids []string
	switch flags := command.Flags(); {
	case flags.Changed("ids"):
		for _, id := range s.ids {
			if id = strings.TrimSpace(id); id == "" {
				continue
			}
			if err := idfile.CheckID(id); err != nil {
				return nil, usageError("--ids: " + err.Error())
			}
			ids = append(ids, id)
		}
		if len(ids) == 0 {
			return nil, usageError("--ids is empty")
		}
	case flags.Changed("ids-file"):
		err := readInput(command.Context(), s.file, func(r io.Reader) (err error) {
			ids, err = idfile.Read(r, s.column)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("--ids-file %s: %w", s.file, err)
		}
	default:
		return nil, nil
	}
	return hotkeys.IDSetOf(ids...)
}

// withIDs gives a command the selection's flags, and work as its action.
func (s *selection) withIDs(command *cobra.Command, work func(context.Context, *hotkeys.IDSet) error) {
	s.register(command)
	command.Args, command.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	command.RunE = action(func(ctx context.Context, _ []string) error {
		chosen, err := s.chosen(command)
		if err != nil {
			return err
		}
		return work(ctx, chosen)
	})
}

// readInput passes read a file, or standard input for "-". Ctrl-C ends the wait, which a read does not notice.
func readInput(ctx context.Context, path string, read func(io.Reader) error) error {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	}
	done := make(chan error, 1)
	go func() { done <- read(file) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// idsOf returns the chosen ids, or else all of the list's.
func (s *servers) idsOf(ctx context.Context, list hotkeys.List, chosen *hotkeys.IDSet) (*hotkeys.IDSet, error) {
	if chosen == nil {
		ids, err := s.IDs(ctx, list)
		return ids, inList(list.Name, err)
	}
	if list.KeyPattern.Single() {
		return nil, usageError(fmt.Sprintf("list %q is the single key %q, and takes no ids", list.Name, list.KeyPattern))
	}
	return chosen, nil
}
