// Command preheatd keeps hot Redis keys warm from Postgres.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	_ "time/tzdata" // time_zone must work in an image without zone files

	"github.com/preheatd/preheatd/internal/plain"
)

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
	exitDrift  = 3
)

// exitError is an error with its exit code. Any other that reaches main is
// from parsing the command line.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string { return e.cause.Error() }
func (e *exitError) Unwrap() error { return e.cause }

func usageError(message string) error { return &exitError{code: exitUsage, cause: errors.New(message)} }

func main() { os.Exit(execute()) }

func execute() int {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	collectAt(busyPercent)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	command, err := newRoot().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "preheatd:", plain.Text(plain.WithoutPasswords(err.Error())))
	if exit, ok := errors.AsType[*exitError](err); ok && exit.code != exitUsage {
		return exit.code
	}
	if command.Example != "" {
		fmt.Fprintf(os.Stderr, "\nFor example:\n%s\n", command.Example)
	}
	fmt.Fprintf(os.Stderr, "\nSee %q.\n", command.CommandPath()+" --help")
	return exitUsage
}
