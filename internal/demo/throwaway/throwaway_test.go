package throwaway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const parentVariable = "THROWAWAY_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) != "" {
		actAsParent()
	}
	os.Exit(m.Run())
}

// actAsParent starts servers and a child, prints what must disappear with it,
// and panics when its stdin closes.
func actAsParent() {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	postgres, err := Start(context.Background(), PostgresSpec())
	must(err)
	redis, err := Start(context.Background(), RedisSpec())
	must(err)
	must(redis.Signal(syscall.SIGSTOP))
	sleeper := exec.Command("sleep", "600")
	sleeper.Stdout = os.Stdout
	_, err = StartProcess(sleeper)
	must(err)
	fmt.Printf("%q %q\n", postgres.dir.Path, redis.dir.Path)
	_, _ = io.Copy(io.Discard, os.Stdin)
	panic("stdin closed")
}

func TestNothingOutlivesTheParent(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"kill -9": syscall.SIGKILL, "Ctrl-C": syscall.SIGINT, "panic": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parent := exec.Command(os.Args[0])
			parent.Env = append(os.Environ(), parentVariable+"=1")
			parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			stdin, err := parent.StdinPipe()
			require.NoError(t, err)
			stdout, err := parent.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, parent.Start())
			require.NoError(t, stdout.(*os.File).SetReadDeadline(time.Now().Add(time.Minute)))

			dirs := make([]string, 2)
			output := bufio.NewReader(stdout)
			_, err = fmt.Fscanf(output, "%q %q\n", &dirs[0], &dirs[1])
			require.NoError(t, err)
			require.DirExists(t, dirs[0])
			require.DirExists(t, dirs[1])

			require.NoError(t, syscall.Kill(-parent.Process.Pid, sig))
			require.NoError(t, stdin.Close())
			_, err = io.ReadAll(output)
			require.NoError(t, err, "the child still holds stdout")
			require.Error(t, parent.Wait())
			// A directory goes only when every process of its server has ended.
			for _, dir := range dirs {
				require.Eventually(t, func() bool {
					_, err := os.Stat(dir)
					return os.IsNotExist(err)
				}, time.Minute, 10*time.Millisecond)
			}
		})
	}
}

func TestALostPortIsGivenUpUntouched(t *testing.T) {
	for _, spec := range []Spec{PostgresSpec(), RedisSpec()} {
		t.Run(spec.Name, func(t *testing.T) {
			t.Parallel()
			stranger, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
			require.NoError(t, err)
			defer func() { _ = stranger.Close() }()

			offers := 0
			server, err := start(t.Context(), spec, func() (int, error) {
				if offers++; offers == 1 {
					return stranger.Addr().(*net.TCPAddr).Port, nil
				}
				return freePort()
			})
			require.NoError(t, err)
			require.NotEqual(t, stranger.Addr().String(), server.Addr())
			require.NoError(t, server.Close())
			require.NoDirExists(t, server.dir.Path)

			require.NoError(t, stranger.SetDeadline(time.Now().Add(50*time.Millisecond)))
			_, err = stranger.Accept()
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		})
	}
}

func TestAFailedStartShowsTheLogAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	_, err := Start(t.Context(), RedisSpec("--no-such-setting", "1"))
	require.ErrorContains(t, err, "no-such-setting")
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestPostgresIgnoresTheUsersEnvironment(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()) // closed to other users
	t.Setenv("PGDATESTYLE", "nonsense")
	t.Setenv("LC_ALL", "xx_XX.UTF-8")
	server, err := Start(t.Context(), PostgresSpec())
	require.NoError(t, err)
	require.NoError(t, server.Close())
}

func TestMissingProgramsAreExplained(t *testing.T) {
	_, err := Program{Names: []string{"no-such-server"}, Apt: "the-package", Brew: "the-package"}.Find()
	require.ErrorContains(t, err, "install the-package")

	t.Setenv("PREHEATD_POSTGRES_BIN", t.TempDir())
	_, err = Start(t.Context(), PostgresSpec())
	require.ErrorContains(t, err, "PREHEATD_POSTGRES_BIN")

	t.Setenv("PREHEATD_REDIS_BIN", filepath.Join(t.TempDir(), "redis-server"))
	_, err = Start(t.Context(), RedisSpec())
	require.ErrorContains(t, err, "PREHEATD_REDIS_BIN")
}

func TestProcessReportsHowItEnded(t *testing.T) {
	process, err := StartProcess(exec.Command("sleep", "600"))
	require.NoError(t, err)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, process.Wait(expired), context.Canceled)

	require.NoError(t, process.Signal(syscall.SIGTERM))
	var exit *exec.ExitError
	require.ErrorAs(t, process.Wait(t.Context()), &exit)
	require.Equal(t, syscall.SIGTERM, exit.Sys().(syscall.WaitStatus).Signal())
}
