package throwaway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 5 * time.Second
	logTailLines = 15
)

var errExited = errors.New("it exited")

// Server is a server on a loopback port, with a directory of its own.
// Its methods that start and stop it must not be called concurrently.
type Server struct {
	spec    Spec
	account *syscall.Credential
	dir     *Dir
	port    int
	process *Process
}

// Start starts the server that spec describes, and returns once it listens.
// ctx bounds the start only.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	return start(ctx, spec, freePort)
}

func start(ctx context.Context, spec Spec, nextPort func() (int, error)) (*Server, error) {
	account, err := accountFor(spec)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}
	dir, err := newDirIn(tempDirFor(account))
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}
	s := &Server{spec: spec, account: account, dir: dir}
	if err = s.prepare(); err == nil {
		err = s.claimPort(ctx, nextPort)
	}
	if err != nil {
		return nil, errors.Join(s.startError(err), s.Close())
	}
	return s, nil
}

// Addr is the server's host:port.
func (s *Server) Addr() string { return loopbackAddr(s.port) }

// Port is the port of Addr.
func (s *Server) Port() int { return s.port }

// URL connects to the server as its administrator.
func (s *Server) URL() string {
	u := s.spec.URL
	u.Host = s.Addr()
	return u.String()
}

// Process is the server's main process, as last started.
func (s *Server) Process() *Process { return s.process }

// Running reports whether that process has not ended.
func (s *Server) Running() bool { return s.process.Running() }

// Log is what the server has printed since it last started.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logPath()) // absent if nothing has run
	return string(text)
}

// LogTail is the last few lines of Log.
func (s *Server) LogTail() string {
	lines := strings.Split(strings.TrimSpace(s.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// Stop shuts the server down in good order, and keeps its files.
func (s *Server) Stop() { s.end(s.spec.StopSignal, s.spec.KillSignal) }

// Kill ends the server as a crash would, and keeps its files.
func (s *Server) Kill() { s.end(s.spec.KillSignal) }

// Restart stops the server, if it runs, and starts it on the same port.
func (s *Server) Restart(ctx context.Context) error {
	s.Stop()
	if err := s.launch(ctx); err != nil {
		return s.startError(err)
	}
	return nil
}

// Close ends the server and removes its files. It may be called many times.
func (s *Server) Close() error {
	s.Kill()
	return s.dir.Close()
}

// end tries each signal in turn, and SIGKILL last.
func (s *Server) end(signals ...syscall.Signal) {
	if s.process == nil {
		return
	}
	for _, sig := range signals {
		// These fail only if it has ended.
		_ = s.process.Signal(sig)
		_ = s.process.Signal(syscall.SIGCONT)
		select {
		case <-s.process.Done():
			return
		case <-time.After(stopTimeout):
		}
	}
	s.process.Kill()
}

// The log lies outside the server's working directory, so that root never
// opens a path that the unprivileged account controls.
func (s *Server) logPath() string { return filepath.Join(s.dir.Path(), "log") }
func (s *Server) workDir() string { return filepath.Join(s.dir.Path(), "work") }

func (s *Server) prepare() error {
	if err := s.writeFiles(); err != nil || s.spec.Setup == nil {
		return err
	}
	// The setup is brief and is left to finish, even if this program ends
	// (signal 0): an interrupted initdb can leak shared memory.
	setup, err := s.spawn(s.spec.Setup, 0)
	if err != nil {
		return err
	}
	if err := setup.Wait(context.Background()); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(s.spec.Setup[0]), err)
	}
	return nil
}

func (s *Server) writeFiles() error {
	if err := os.Mkdir(s.workDir(), 0o700); err != nil {
		return err
	}
	var paths []string
	for name, content := range s.spec.Files {
		path := filepath.Join(s.workDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	if s.account == nil {
		return nil
	}
	for _, path := range append(paths, s.workDir()) {
		if err := os.Chown(path, int(s.account.Uid), int(s.account.Gid)); err != nil {
			return err
		}
	}
	return os.Chmod(s.dir.Path(), 0o711)
}

func (s *Server) launch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	process, err := s.spawn(s.spec.Command(s.port), s.spec.KillSignal)
	if err != nil {
		return err
	}
	s.process = process
	for !strings.Contains(s.Log(), s.spec.ReadyLog) {
		select {
		case <-process.Done():
			return fmt.Errorf("%w (%s)", errExited, process.cmd.ProcessState)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) spawn(command []string, orphaned syscall.Signal) (*Process, error) {
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = s.workDir()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{s.dir.keeper.hold}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	// PG* variables describe the user's own servers. ReadyLog is in English.
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "PG")
	}), "LC_ALL=C")
	cmd.Env = append(cmd.Env, s.spec.Env...)
	process, err := startProcess(cmd, orphaned)
	if s.account != nil && errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w; it cannot run as root, so the user %q must be able to read it", err, unprivilegedUser)
	}
	return process, err
}

func (s *Server) startError(err error) error {
	if tail := s.LogTail(); tail != "" {
		err = fmt.Errorf("%w; its log ends:\n%s", err, tail)
	}
	return fmt.Errorf("start %s: %w", s.spec.Name, err)
}
