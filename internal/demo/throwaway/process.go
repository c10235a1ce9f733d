package throwaway

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Process is a child that does not outlive this program.
type Process struct {
	*os.Process
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done is closed
}

// StartProcess starts cmd, which is killed if this program ends first. The
// terminal's Ctrl-C does not reach it. Do not call cmd.Wait.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	return startProcess(cmd, syscall.SIGKILL)
}

func startProcess(cmd *exec.Cmd, orphaned syscall.Signal) (*Process, error) {
	// The keeper comes first, so that the child is at no moment unwatched.
	// CONT lets a frozen child act on the signal.
	watcher, err := startKeeper(`kill -s CONT 0; kill -"$1" 0`, strconv.Itoa(int(orphaned)))
	if err != nil {
		return nil, err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	cmd.SysProcAttr.Pgid = watcher.group
	if err := cmd.Start(); err != nil {
		_ = watcher.release()
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	p := &Process{Process: cmd.Process, cmd: cmd, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		_ = watcher.release() // it may die of its own signal
	}()
	return p, nil
}

// Running reports whether the child has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns what [exec.Cmd.Wait] would, or ctx's error if that comes first.
// It may be called many times.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Kill ends the child with SIGKILL, if it still runs, and waits for it.
func (p *Process) Kill() {
	_ = p.Process.Kill() // fails only if it has ended
	<-p.done
}
