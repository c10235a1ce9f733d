//go:build deploy

package deploy

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
	"github.com/preheatd/preheatd/itest/rig"
)

const deployDir = "../../deploy/"

func TestMain(m *testing.M) { rig.Main(m) }

// run runs a program that must succeed.
func run(t *testing.T, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*rig.Patience)
	defer cancel()
	var out, complaints bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = &out, &complaints
	require.NoError(t, command.Run(), "%s %v:\n%s%s", program, args, &out, &complaints)
	return out.String(), complaints.String()
}

// serve starts a server that ends with the test.
func serve(t *testing.T, spec throwaway.Spec) *throwaway.Server {
	t.Helper()
	server, err := throwaway.Start(t.Context(), spec)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			log := server.Log()
			t.Logf("%s:\n%s", spec.Name, log[max(0, len(log)-4000):])
		}
		assert.NoError(t, server.Close())
	})
	return server
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// unmigrated returns a rig whose database is empty.
func unmigrated(t *testing.T) *rig.Rig {
	r := rig.New(t)
	r.Exec("DROP SCHEMA preheat CASCADE")
	return r
}

// launch starts the binary as a container would: with those arguments, and no other variables.
// Only the address is replaced, by a free one on loopback.
func launch(r *rig.Rig, args, env []string) *rig.Process {
	command := r.Command(args...)
	if args[0] == "run" {
		command.Args = append(command.Args, "--listen=127.0.0.1:0")
	}
	command.Env = env
	return r.Launch(command)
}
