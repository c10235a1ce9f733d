package main

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/plain"
)

// The history is a courtesy: it may neither stop a command nor hold it up for long.
const historyPatience = 2 * time.Second

// beginRun records the running command in a list's history. finish records how it ended.
func (a *app) beginRun(ctx context.Context, registry *hotkeys.Registry, list string) (finish func(summary string, err error)) {
	bounded := func() (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.WithoutCancel(ctx), historyPatience)
	}
	starting, cancel := bounded()
	defer cancel()
	id, err := registry.StartRun(starting, list, a.invocation(), plain.Brief(cmp.Or(a.operator, whoAmI()), 100))
	if err != nil {
		note("This run is left out of the history: " + err.Error())
		return func(string, error) {}
	}
	return func(summary string, err error) {
		if err != nil {
			summary = strings.TrimPrefix(summary+"; "+plain.WithoutPasswords(err.Error()), "; ")
		}
		finishing, cancel := bounded()
		defer cancel()
		if err := registry.FinishRun(finishing, id, plain.Brief(summary, 400)); err != nil {
			note("The history will not show how this run ended: " + err.Error())
		}
	}
}

// invocation is the command and its own flags. The global ones hold the secrets.
func (a *app) invocation() string {
	words := strings.Fields(a.command.CommandPath())[1:]
	a.command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if slice, ok := flag.Value.(pflag.SliceValue); ok {
			value = strings.Join(slice.GetSlice(), ",")
		}
		switch {
		case !flag.Changed || flag.Name == "list":
		case value == flag.NoOptDefVal && value != "":
			words = append(words, "--"+flag.Name)
		default:
			words = append(words, "--"+flag.Name, plain.Brief(value, 40))
		}
	})
	return strings.Join(words, " ")
}

func whoAmI() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // the name alone will do
	return name + "@" + host
}
