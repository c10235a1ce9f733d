package rig

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

const loopback = "127.0.0.1"

// patience bounds each wait for a server. It is generous for busy machines.
const patience = time.Minute

// shared holds what the tests of one process share.
var shared struct {
	sync.Mutex
	packageDir string // empty unless Main is running
	closers    []func() error
}

// Main runs a package's tests, ends what they shared, and fails the run if a
// goroutine is left. The developer's own PREHEATD_* and PG* settings reach no
// test. Call it from TestMain.
func Main(m *testing.M, leakOptions ...goleak.Option) {
	dir, err := os.Getwd()
	exitOn(err)
	shared.packageDir = dir
	exitOn(throwaway.ForgetUserServers("PREHEATD_TEST_", "PREHEATD_BENCH_"))

	code := m.Run()
	for _, closeShared := range shared.closers {
		exitOn(closeShared())
	}
	if code == 0 {
		exitOn(goleak.Find(leakOptions...))
	}
	os.Exit(code)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		os.Exit(1)
	}
}

func closeAfterTests(closer func() error) {
	shared.Lock()
	defer shared.Unlock()
	shared.closers = append(shared.closers, closer)
}

func requireMain(t testing.TB) {
	t.Helper()
	if shared.packageDir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { Main(m) }")
	}
}

// Eventually calls cond, on the caller's goroutine, until it holds, and fails
// the test if it still does not after timeout.
func Eventually(t testing.TB, timeout time.Duration, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for !cond() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for: %s", timeout, what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
