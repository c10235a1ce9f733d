// Package demo runs "preheatd demo" as a newcomer would.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// run is a demo whose user has variables that name a server, and a temporary directory.
type run struct {
	*rig.Process
	t          *testing.T
	tmp        string
	userServer *net.TCPListener
}

func start(t *testing.T, args ...string) *run {
	t.Parallel()
	userServer, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = userServer.Close() })
	// As root, the demo passes over a directory that Postgres's account cannot reach.
	tmp, err := os.MkdirTemp("/tmp", "demo-test-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(tmp) })
	require.NoError(t, os.Chmod(tmp, 0o755))

	address := userServer.Addr().String()
	r := &rig.Rig{T: t, PostgresURL: "postgres://" + address, RedisURL: "redis://" + address, Env: []string{
		"TMPDIR=" + tmp, "PREHEATD_SOURCE_URL=postgres://" + address, "PREHEATD_FOLLOW_URL=postgres://" + address,
		"PREHEATD_KEY_PREFIX=mine:", "PREHEATD_MAX_DB_CONNS=none", "PGSERVICE=mine", "PGOPTIONS=-c search_path=mine",
	}}
	return &run{Process: r.Start(append([]string{"demo"}, args...)...), t: t, tmp: tmp, userServer: userServer}
}

// statusPage waits for the demo to name a replica's page.
func (r *run) statusPage() (url string) {
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`)
	rig.Eventually(r.t, 3*rig.Patience, "the status page's address", func() bool {
		url = address.FindString(r.Stderr())
		return url != ""
	})
	return url
}

// leftovers lists the files that the demo has made.
func (r *run) leftovers() (left []string) {
	files, err := os.ReadDir(r.tmp)
	require.NoError(r.t, err)
	for _, file := range files {
		left = append(left, file.Name())
	}
	return left
}

func (r *run) requireUserServerUntouched() {
	require.NoError(r.t, r.userServer.SetDeadline(time.Now().Add(50*time.Millisecond)))
	_, err := r.userServer.Accept()
	require.ErrorIs(r.t, err, os.ErrDeadlineExceeded, "the demo connected to the user's server")
}

func fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestDemoKeepsItsPromises(t *testing.T) {
	r := start(t, "--json")
	url := r.statusPage()
	rig.Eventually(t, rig.Patience, "the list on the status page", func() bool {
		page, _ := fetch(t.Context(), url)
		return strings.Contains(page, "shops")
	})

	var report demo.Report
	require.NoError(t, json.Unmarshal([]byte(r.Succeed()), &report))
	require.True(t, report.OK)
	scenes := map[string]demo.Scene{}
	for _, scene := range report.Scenes {
		require.True(t, scene.OK, scene.Name)
		require.Positive(t, scene.Reads, scene.Name)
		require.Positive(t, scene.Queries, scene.Name)
		scenes[scene.Name] = scene
	}
	require.Len(t, scenes, 6)
	require.InEpsilon(t, scenes["cache_aside"].Misses, scenes["cache_aside"].Queries, 0.2, "two counts of one thing")
	require.Zero(t, scenes["warm"].Misses)
	require.Greater(t, scenes["warm"].Rows, 10*scenes["warm"].Queries)
	require.Positive(t, scenes["failover"].WaitSeconds)
	require.Positive(t, scenes["follow"].WaitSeconds)
	require.NotContains(t, r.Stderr(), "\x1b", "this is no terminal")
	require.Empty(t, r.leftovers())
	r.requireUserServerUntouched()
}

func TestCtrlCLeavesNothing(t *testing.T) {
	r := start(t, "--json")
	r.statusPage()
	require.NotEmpty(t, r.leftovers())
	children := r.children()
	require.GreaterOrEqual(t, len(children), 5, "two servers and three replicas")

	require.NoError(t, r.Signal(os.Interrupt))
	result := r.Result()
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "interrupted")
	require.Empty(t, r.leftovers())
	for _, child := range children {
		require.ErrorIs(t, syscall.Kill(child.pid, 0), syscall.ESRCH, child.command)
	}
}

func TestBrokenPromiseExitsWithOne(t *testing.T) {
	r := start(t, "--json")
	r.statusPage()
	for _, child := range r.children() {
		if strings.Contains(child.command, " run --name ") {
			require.NoError(t, syscall.Kill(child.pid, syscall.SIGKILL))
		}
	}

	result := r.Result()
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "did not turn out as promised")
	var report demo.Report
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report))
	require.False(t, report.OK)
	require.False(t, report.Scenes[len(report.Scenes)-1].OK)
	require.Empty(t, r.leftovers())
}

func TestServerFlagsAreRefused(t *testing.T) {
	r := start(t, "--key-prefix", "mine:")
	result := r.Result()
	require.Equal(t, 2, result.Code)
	require.Contains(t, result.Stderr, "takes no --key-prefix")
}

type child struct {
	pid     int
	command string
}

// children lists the processes that the demo has started.
func (r *run) children() (children []child) {
	table, err := exec.Command("ps", "-A", "-ww", "-o", "ppid=,pid=,command=").Output()
	require.NoError(r.t, err)
	for line := range strings.Lines(string(table)) {
		var parent, pid int
		if _, err := fmt.Sscan(line, &parent, &pid); err == nil && parent == r.Pid {
			children = append(children, child{pid: pid, command: line})
		}
	}
	return children
}
