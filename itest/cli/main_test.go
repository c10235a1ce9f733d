// Package cli tests the commands that operators run by hand, through the binary.
package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// shops returns a rig with that many shops registered, and none in Redis.
func shops(t *testing.T, rows int, set ...string) *rig.Rig {
	t.Helper()
	t.Parallel()
	r := rig.New(t)
	r.Shops(rows, 10*time.Minute, set...)
	return r
}

// cache writes shops 1 to n as an application would, which spares the wait for fills to settle.
func cache(r *rig.Rig, n int) {
	for i, key := range rig.ShopKeys(n) {
		r.Set(key, rig.AppEnvelope(i+1, "old", time.Now().Add(time.Hour)), 2*time.Hour)
	}
}

func words(command string) []string { return strings.Fields(command) }

// output has the fields that the tests read, of any command's JSON.
type output struct {
	Total, Changed, Unchanged, Filled, Superseded, Foreign, Failed, Unsettled, Unregistered int
	Checked, Matches, Drifted, Changing, Overdue                                            int
	Shortened, Absent, Added, Removed                                                       int

	AlreadyShort       int `json:"already_short"`
	NotReached         int `json:"not_reached"`
	Findings, Examples []finding
	Sample             *finding
	Warnings           []string
}

type finding struct {
	ID, Outcome       string
	Current, Proposed *excerpt
}

type excerpt struct {
	Text              string
	Bytes             int
	Binary, Truncated bool
}

// parse requires an exit code, and reads the JSON that came with it.
func parse(t *testing.T, result rig.Result, code int) (out output) {
	t.Helper()
	require.Equal(t, code, result.Code, result.Output())
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &out), result.Output())
	return out
}

func refused(t *testing.T, result rig.Result, code int, cause string) {
	t.Helper()
	require.Equal(t, code, result.Code, result.Output())
	require.Contains(t, result.Stderr, cause)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func history(r *rig.Rig) []hotkeys.Run {
	runs, err := hotkeys.NewRegistry(r.DB).Runs(r.T.Context(), "", 100)
	require.NoError(r.T, err)
	return runs
}

func text(r *rig.Rig, sql string) (value string) {
	r.T.Helper()
	require.NoError(r.T, r.DB.QueryRow(r.T.Context(), "SELECT coalesce(("+sql+")::text, '')").Scan(&value))
	return value
}
