package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

// Binary returns the path of preheatd: PREHEATD_TEST_BINARY if that is set,
// or else a build made once per test process, with -race if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("PREHEATD_TEST_BINARY"); path != "" {
		return path
	}
	requireMain(t)
	path, err := sharedBinary()
	require.NoError(t, err)
	return path
}

var sharedBinary = sync.OnceValues(func() (string, error) {
	dir, err := throwaway.NewDir(os.TempDir())
	if err != nil {
		return "", err
	}
	closeAfterTests(dir.Close)

	path := filepath.Join(dir.Path, "preheatd")
	return path, Build(path)
})

// Build compiles preheatd to path, with more flags for go build. It has -race if
// the tests do, and so finds most packages in the cache.
func Build(path string, flags ...string) error {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	build := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"github.com/preheatd/preheatd/cmd/preheatd"})...)
	build.Dir = shared.packageDir
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build preheatd: %w\n%s", err, output)
	}
	return nil
}
