package rig

import (
	"fmt"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

// Round robin moves a client between server connections as often as it can,
// which exposes any reliance on session state.
const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
unix_socket_dir =
auth_type = plain
auth_file = users.txt
pool_mode = transaction
server_round_robin = 1
max_client_conn = 300
`

// PgBouncer starts a pooler in front of databaseURL, in transaction mode and
// without support for prepared statements. Its URL reaches the same database.
// Each setting is "name=value".
func PgBouncer(t testing.TB, databaseURL string, settings ...string) *Server {
	t.Helper()
	program, err := throwaway.Program{
		Names: []string{"pgbouncer"},
		Dirs:  []string{"/usr/sbin", "/opt/homebrew/bin", "/usr/local/bin"},
		Apt:   "pgbouncer", Brew: "pgbouncer",
	}.Find()
	require.NoError(t, err)
	if knowsPreparedStatements(t, program) {
		settings = append([]string{"max_prepared_statements=0"}, settings...)
	}

	database := parseURL(t, databaseURL)
	password, _ := database.User.Password()
	return startServer(t, throwaway.Spec{
		Name: "PgBouncer",
		URL:  url.URL{Scheme: "postgres", User: database.User, Path: database.Path, RawQuery: "sslmode=disable"},
		Files: map[string]string{
			"users.txt": fmt.Sprintf("%q %q\n", database.User.Username(), password),
			"base.ini":  fmt.Sprintf(pgBouncerConfig, database.Hostname(), database.Port()) + strings.Join(settings, "\n"),
		},
		// PgBouncer takes its port only from a file.
		Command: func(port int) []string {
			const script = `{ cat base.ini; echo; echo "listen_port = $1"; } >pgbouncer.ini && exec "$0" pgbouncer.ini`
			return []string{"/bin/sh", "-c", script, program, strconv.Itoa(port)}
		},
		ReadyLog:    "process up",
		RefusesRoot: true,
	})
}

// Before 1.21, PgBouncer rejects the setting that turns the support off.
func knowsPreparedStatements(t testing.TB, program string) bool {
	t.Helper()
	output, err := exec.Command(program, "--version").Output()
	require.NoError(t, err)
	var major, minor int
	_, err = fmt.Sscanf(string(output), "PgBouncer %d.%d", &major, &minor)
	require.NoError(t, err, "%s", output)
	return major > 1 || minor >= 21
}
