// Package upgrade tests a rollout from the last release to this tree.
package upgrade

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// release is the commit of the last release.
const release = "0a66c0c"

// buildRelease returns the path of the last release's binary.
func buildRelease(t *testing.T) string {
	root, err := exec.Command("git", "rev-parse", "--show-toplevel").Output()
	if err != nil {
		t.Skipf("the last release is built from git's history, which cannot be read here: %v", err)
	}
	if err := exec.Command("git", "cat-file", "-e", release+"^{commit}").Run(); err != nil {
		t.Skipf("this clone lacks the last release, commit %s; if it is shallow, run: git fetch --unshallow", release)
	}
	run := func(dir, program string, args ...string) {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%v\n%s", command, output)
	}
	dir := t.TempDir()
	archive, binary := filepath.Join(dir, "release.tar"), filepath.Join(dir, "preheatd")
	run(strings.TrimSpace(string(root)), "git", "archive", "--output", archive, release)
	run(dir, "tar", "-xf", archive)
	// The release's own packages are never in the build cache, and compile twice as fast unoptimised.
	run(dir, "go", "build", "-race=false", "-buildvcs=false", "-gcflags=./...=-N -l", "-o", binary, "./cmd/preheatd")
	return binary
}
