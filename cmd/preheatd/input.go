package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops/idfile"
)

// readInput reads the file that a flag names, or standard input for "-". Ctrl-C ends the wait, which a read does not notice.
func readInput[T hotkeys.File | idfile.File](ctx context.Context, flag, path string, read func(io.Reader) (T, error)) (T, error) {
	var none T
	if path == "" {
		return none, usageError("--" + flag + " is empty")
	}
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return none, fmt.Errorf("--%s: %w", flag, err)
		}
		defer func() { _ = file.Close() }()
	}
	var content T
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = read(file)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return none, fmt.Errorf("--%s %s: %w", flag, path, err)
		}
		return content, nil
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
