package rig

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

// Process is a running preheatd. It is killed when the test ends, and fails the
// test if the race detector spoke.
type Process struct {
	*throwaway.Process
	rig *Rig
	dir string
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Output is both streams.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Command returns the binary with the rig's variables, for a test to adjust and pass to [Rig.Launch].
func (r *Rig) Command(args ...string) *exec.Cmd {
	command := exec.Command(Binary(r.T), args...)
	command.Env = slices.Concat(os.Environ(), []string{
		"PREHEATD_POSTGRES_URL=" + r.PostgresURL, "PREHEATD_REDIS_URL=" + r.RedisURL,
		"GORACE=atexit_sleep_ms=0",
	}, r.Env)
	return command
}

// Start starts any program, which is killed when the test, or the test process, ends.
func Start(t testing.TB, cmd *exec.Cmd) *throwaway.Process {
	t.Helper()
	process, err := throwaway.StartProcess(cmd)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return process
}

// Launch is [Start] for a [Rig.Command], and keeps its output.
func (r *Rig) Launch(command *exec.Cmd) *Process {
	r.T.Helper()
	p := &Process{rig: r, dir: r.T.TempDir()}
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(p.dir, name))
		require.NoError(r.T, err)
		r.T.Cleanup(func() { _ = file.Close() })
		return file
	}
	command.Stdout, command.Stderr = create("stdout"), create("stderr")
	r.T.Cleanup(func() {
		if log := p.Stderr(); strings.Contains(log, "DATA RACE") {
			r.T.Errorf("%v:\n%s", command.Args[1:], log)
		} else if r.T.Failed() && log != "" {
			r.T.Logf("%v:\n%s", command.Args[1:], log[max(0, len(log)-4000):])
		}
	})
	p.Process = Start(r.T, command)
	return p
}

// Start launches preheatd with these arguments.
func (r *Rig) Start(args ...string) *Process {
	r.T.Helper()
	return r.Launch(r.Command(args...))
}

// Run runs a command to its end.
func (r *Rig) Run(args ...string) Result {
	r.T.Helper()
	return r.Start(args...).Result()
}

// MustRun runs a command that must succeed, and returns its standard output.
func (r *Rig) MustRun(args ...string) string {
	r.T.Helper()
	return r.Start(args...).Succeed()
}

// Tick is the tick of a [Rig.Daemon], unless its arguments give another.
const Tick = 300 * time.Millisecond

// Daemon starts a replica of that name on a free port, and waits until it has its servers.
func (r *Rig) Daemon(name string, args ...string) *Process {
	r.T.Helper()
	p := r.Start(append([]string{"run", "--name", name, "--tick", Tick.String(), "--listen", "127.0.0.1:0"}, args...)...)
	p.AwaitLog("started")
	return p
}

// Result waits for the process to end.
func (p *Process) Result() Result {
	p.rig.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 4*Patience)
	defer cancel()
	var result Result
	err := p.Wait(ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		result.Code, err = exit.ExitCode(), nil
	}
	require.NoError(p.rig.T, err)
	result.Stdout, result.Stderr = p.read("stdout"), p.Stderr()
	return result
}

// Succeed waits for exit code 0, and returns the standard output.
func (p *Process) Succeed() string {
	p.rig.T.Helper()
	result := p.Result()
	require.Zero(p.rig.T, result.Code, result.Output())
	return result.Stdout
}

// Stderr is what the process has logged so far.
func (p *Process) Stderr() string { return p.read("stderr") }

// AwaitLog waits until the process has logged the text.
func (p *Process) AwaitLog(text string) {
	p.rig.T.Helper()
	p.rig.Await("a log line with "+text, func() bool { return strings.Contains(p.Stderr(), text) })
}

func (p *Process) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(p.dir, name)) // Launch created it
	return string(content)
}
