package throwaway

import (
	"cmp"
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
// Its methods that start and end it must not be called concurrently.
type Server struct {
	*Process // as last launched
	Port     int

	spec    Spec
	account *syscall.Credential
	dir     *Dir
}

// Start starts the server that spec describes, and returns once it listens.
// ctx bounds the start only.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	return start(ctx, spec, freePort)
}

func start(ctx context.Context, spec Spec, nextPort func() (int, error)) (*Server, error) {
	if spec.Err != nil {
		return nil, spec.Err
	}
	spec.KillSignal = cmp.Or(spec.KillSignal, syscall.SIGKILL)
	s := &Server{spec: spec}
	var err error
	if s.account, err = accountFor(spec); err == nil {
		s.dir, err = NewDir(tempDirFor(s.account))
	}
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}
	if err = s.prepare(); err == nil {
		err = s.claimPort(ctx, nextPort)
	}
	if err != nil {
		return nil, errors.Join(s.startError(err), s.Close())
	}
	return s, nil
}

// Addr is the server's host:port.
func (s *Server) Addr() string { return loopbackAddr(s.Port) }

// URL connects to the server as its administrator.
func (s *Server) URL() string {
	u := s.spec.URL
	u.Host = s.Addr()
	return u.String()
}

// Log is what the server has printed since it last started.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logPath()) // absent if nothing has run
	return string(text)
}

// Kill ends the server as a crash would, and keeps its files.
func (s *Server) Kill() {
	if s.Process == nil {
		return
	}
	// These fail only if it has ended.
	_ = s.Signal(s.spec.KillSignal)
	_ = s.Signal(syscall.SIGCONT)
	select {
	case <-s.done:
	case <-time.After(stopTimeout):
		s.Process.Kill()
	}
}

// Close ends the server and removes its files. It may be called many times.
func (s *Server) Close() error {
	s.Kill()
	return s.dir.Close()
}

// The log lies outside the server's working directory, so that root never
// opens a path that the unprivileged account controls.
func (s *Server) logPath() string { return filepath.Join(s.dir.Path, "log") }
func (s *Server) workDir() string { return filepath.Join(s.dir.Path, "work") }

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
	return os.Chmod(s.dir.Path, 0o711)
}

// Launch starts the server's process on its port, and returns once it listens.
func (s *Server) Launch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	process, err := s.spawn(s.spec.Command(s.Port), s.spec.KillSignal)
	if err != nil {
		return err
	}
	s.Process = process
	for !strings.Contains(s.Log(), s.spec.ReadyLog) {
		select {
		case <-process.done:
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
	inherited := slices.DeleteFunc(cmd.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PG") })
	cmd.Env = slices.Concat(inherited, []string{"LC_ALL=C"}, s.spec.Env)
	process, err := startProcess(cmd, orphaned)
	if s.account != nil && errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w; it cannot run as root, so the user %q must be able to read it", err, unprivilegedUser)
	}
	return process, err
}

func (s *Server) startError(err error) error {
	if log := strings.TrimSpace(s.Log()); log != "" {
		lines := strings.Split(log, "\n")
		err = fmt.Errorf("%w; its log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-logTailLines):], "\n"))
	}
	return fmt.Errorf("start %s: %w", s.spec.Name, err)
}
