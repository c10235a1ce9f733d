package throwaway

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// A keeper is a shell that runs a script once every copy of hold is closed.
type keeper struct {
	shell *exec.Cmd
	hold  *os.File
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
	return &keeper{shell: shell, hold: hold}, nil
}

// release closes this program's copy of hold and waits for the script.
func (k *keeper) release() error {
	return errors.Join(k.hold.Close(), k.shell.Wait())
}
