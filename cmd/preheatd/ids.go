package main

import (
	"context"
	"fmt"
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
			if id = strings.TrimSpace(id); id != "" {
				ids = append(ids, id)
			}
		}
		if len(ids) == 0 {
			return nil, usageError("--ids is empty")
		}
	case flags.Changed("ids-file"):
		var err error
		if ids, err = s.readFile(); err != nil {
			return nil, fmt.Errorf("--ids-file %s: %w", s.file, err)
		}
	default:
		return nil, nil
	}
	return hotkeys.IDSetOf(ids...)
}

func (s *selection) readFile() ([]string, error) {
	if s.file == "-" {
		return idfile.Read(os.Stdin, s.column)
	}
	file, err := os.Open(s.file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return idfile.Read(file, s.column)
}

// idsOf returns the chosen ids, or else all of the list's.
func (s *servers) idsOf(ctx context.Context, list hotkeys.List, chosen *hotkeys.IDSet) (*hotkeys.IDSet, error) {
	if chosen == nil {
		return s.IDs(ctx, list)
	}
	if list.KeyPattern.Single() {
		return nil, usageError(fmt.Sprintf("list %q is the single key %q, and takes no ids", list.Name, list.KeyPattern))
	}
	return chosen, nil
}
