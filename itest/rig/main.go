package rig

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

const loopback = "127.0.0.1"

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
		fmt.Fprintln(os.Stderr, "rig:", err)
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
		t.Fatal("this package needs: func TestMain(m *testing.M) { rig.Main(m) }")
	}
}
