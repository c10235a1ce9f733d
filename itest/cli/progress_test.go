package cli

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
	"github.com/preheatd/preheatd/itest/rig"
)

const clearLine = "\r\x1b[2K"

// warmOnTerminal starts a warm whose standard error is a terminal of that type. screen returns all that it has been sent.
func warmOnTerminal(t *testing.T, r *rig.Rig, term string) (warm *throwaway.Process, screen func() string) {
	emulator, terminal, err := pty.Open()
	require.NoError(t, err)
	defer func() { _ = terminal.Close() }() // the command has its own copy
	path := writeFile(t, "")
	record, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	go func() {
		_, _ = io.Copy(record, emulator) // it ends with an error when the command does
		_, _ = record.Close(), emulator.Close()
	}()

	command := r.Command(warmShops...)
	command.Env, command.Stderr = append(command.Env, "TERM="+term), terminal
	return rig.Start(t, command), func() string {
		sent, _ := os.ReadFile(path) // it has been created
		return string(sent)
	}
}

func TestProgressIsABarOnATerminal(t *testing.T) {
	r := shops(t, 200, "max_keys_per_second = 200")
	warm, screen := warmOnTerminal(t, r, "xterm")
	require.NoError(t, warm.Wait(t.Context()))
	r.Await("the line to be cleared", func() bool { return strings.HasSuffix(screen(), "to settle"+clearLine) })
	require.Regexp(t, `\rshops: warming +[1-9]\d*% \|.*\| \( *\d+/200, \d+ keys/s\)`, screen())
	require.NotContains(t, screen(), "\n", "it stays on one line")
}

func TestAnInterruptClearsTheBarBeforeTheError(t *testing.T) {
	r := shops(t, 5000, "max_keys_per_second = 100")
	warm, screen := warmOnTerminal(t, r, "xterm")
	r.Await("the bar", func() bool { return strings.Contains(screen(), "/5000") })
	require.NoError(t, warm.Signal(os.Interrupt))
	r.Await("the error", func() bool { return strings.Contains(screen(), "interrupt") })
	require.Regexp(t, regexp.QuoteMeta(clearLine)+`preheatd: .*interrupt`, screen())
}

func TestADumbTerminalGetsNoBar(t *testing.T) {
	r := shops(t, 5000, "max_keys_per_second = 100")
	_, screen := warmOnTerminal(t, r, "dumb")
	r.Await("a line of progress", func() bool { return strings.Contains(screen(), " of 5000 keys") })
	require.NotContains(t, screen(), "%")
}

func TestProgressIsPlainLinesOffATerminal(t *testing.T) {
	r := shops(t, 5000, "max_keys_per_second = 100")
	warm := r.Start(warmShops...)
	warm.AwaitLog("ETA")
	require.Regexp(t, `^shops: warming 5000 keys\n(.*\n)*shops: warming \d+ of 5000 keys, \d+ keys/s, ETA \w+\n`, warm.Stderr())
}
