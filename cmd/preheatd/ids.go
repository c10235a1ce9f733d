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

// selection is the flags that name a list, and perhaps some ids of it.
type selection struct {
	name, file, column string
	ids                []string
	skipChecks         bool

	// What a command may set:
	noRedis, adding bool
	require         func(idsGiven bool) error
}

// target is a selection that has been read and checked, with the servers.
type target struct {
	*servers
	list     hotkeys.List
	chosen   *hotkeys.IDSet // nil for all of the list's ids
	warnings []string       // of the id file
}

// withIDs gives a command the selection's flags, and work as its action.
func (a *app) withIDs(command *cobra.Command, o selection, work func(context.Context, target) error) *cobra.Command {
	flags := command.Flags()
	flags.StringVar(&o.name, "list", "", "the list's name")
	// A StringSlice would drop all but the first line of --ids "$(psql …)".
	flags.StringArrayVar(&o.ids, "ids", nil, "`ids`, separated by commas or line breaks")
	flags.StringVar(&o.file, "ids-file", "", "file of ids: one a line, or a CSV with an id column; - is standard input")
	flags.StringVar(&o.column, "column", "", "the CSV column that holds the ids, if it is not named id")
	flags.BoolVar(&o.skipChecks, "skip-checks", false, "do not try the file's ids on the query, as for rows that are yet to come")
	_ = command.MarkFlagRequired("list") // the flag exists
	command.RunE = a.action(func(ctx context.Context, _ []string) error {
		file, err := o.read(ctx, flags)
		if err == nil && o.require != nil {
			err = o.require(file.IDs != nil)
		}
		if err != nil {
			return err
		}
		open := a.openServers
		if o.noRedis {
			open = a.openDatabases
		}
		s, err := open(ctx, 0)
		if err != nil {
			return err
		}
		t, err := o.check(ctx, s, file)
		if err != nil {
			return err
		}
		return work(ctx, t)
	})
	return command
}

// read gives no ids only if there were no such flags.
// An empty choice is an error: a script's empty variable must not mean every id.
func (o selection) read(ctx context.Context, flags *pflag.FlagSet) (file idfile.File, err error) {
	switch inline, inFile := flags.Changed("ids"), flags.Changed("ids-file"); {
	case inline && inFile:
		return file, notBoth("ids", "ids-file")
	case inline:
		if file.IDs, err = idfile.Split(strings.Join(o.ids, "\n")); err != nil {
			return file, usageError("--ids: " + err.Error())
		}
		if file.IDs.Len() == 0 {
			return file, usageError("--ids is empty")
		}
	case inFile:
		return readInput(ctx, "ids-file", o.file, func(r io.Reader) (idfile.File, error) { return idfile.Read(r, o.column) })
	}
	return file, nil
}

func (o selection) check(ctx context.Context, s *servers, file idfile.File) (target, error) {
	list, err := s.Registry.List(ctx, o.name)
	t := target{servers: s, list: list, chosen: file.IDs, warnings: []string{}}
	switch {
	case err == nil && file.IDs != nil && list.KeyPattern.Single():
		return t, usageError(fmt.Sprintf("list %q is the single key %q, and takes no ids", list.Name, list.KeyPattern))
	case err != nil || o.file == "":
		return t, err
	}
	warning, err := idfile.Check{Engine: s.Engine, List: list, Adding: o.adding, Skip: o.skipChecks}.Run(ctx, file)
	if err != nil {
		return t, fmt.Errorf("--ids-file %s: %w", o.file, err)
	}
	switch {
	case warning == "":
	case o.adding:
		t.warnings = append(t.warnings, warning)
	default: // they may be meant for deleted rows
		note("Note: " + warning + ".")
	}
	return t, nil
}

// ids returns the chosen ids, or else all of the list's.
func (t target) ids(ctx context.Context) (*hotkeys.IDSet, error) {
	if t.chosen != nil {
		return t.chosen, nil
	}
	ids, err := t.IDs.Read(ctx, t.list)
	return ids, inList(t.list.Name, err)
}
