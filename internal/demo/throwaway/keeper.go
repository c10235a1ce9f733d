package throwaway

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// A keeper is a shell that runs a script once every copy of hold is closed.
type keeper struct {
	group   int // the shell's process group
	hold    *os.File
	release func() error // closes this program's copy of hold, and waits for the script
}

// startKeeper gives the shell its own process group, out of reach of the
// terminal's Ctrl-C. The script gets arg as $1.
func startKeeper(script, arg string) (*keeper, error) {
	watched, hold, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start the cleanup shell: %w", err)
	}
	defer func() { _ = watched.Close() }()

	shell := exec.Command("/bin/sh", "-c", "trap '' HUP INT QUIT TERM; read -r _; "+script, "preheatd-cleanup", arg)
	shell.Stdin = watched
	shell.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the cleanup shell: %w", err), hold.Close())
	}
	release := sync.OnceValue(func() error { return errors.Join(hold.Close(), shell.Wait()) })
	return &keeper{group: shell.Process.Pid, hold: hold, release: release}, nil
}

// Dir is a private temporary directory that does not outlive this program.
type Dir struct {
	Path   string // absolute
	keeper *keeper
}

// NewDir creates a Dir in parent.
func NewDir(parent string) (*Dir, error) {
	path, err := filepath.Abs(filepath.Join(parent, "preheatd-"+rand.Text()))
	if err != nil {
		return nil, fmt.Errorf("create a temporary directory: %w", err)
	}
	// The keeper comes first, so that the directory is at no moment unwatched.
	remover, err := startKeeper(`rm -rf -- "$1"`, path)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, errors.Join(fmt.Errorf("create a temporary directory: %w", err), remover.release())
	}
	return &Dir{Path: path, keeper: remover}, nil
}

// Close removes the directory. It may be called many times.
func (d *Dir) Close() error {
	if err := d.keeper.release(); err != nil {
		return fmt.Errorf("remove %s: %w", d.Path, err)
	}
	return nil
}
