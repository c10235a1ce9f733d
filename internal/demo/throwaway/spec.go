package throwaway

import (
	"crypto/rand"
	"net/url"
	"path/filepath"
	"strconv"
	"syscall"
)

// Spec says how to run one kind of server. Its commands run in a private
// directory, so they can name Files by relative paths.
type Spec struct {
	Name        string
	URL         url.URL                 // without the host
	Files       map[string]string       // name to content
	Env         []string                // variables to add
	Setup       []string                // a command that runs once, before the first start
	Command     func(port int) []string // must exit if it cannot listen on port
	ReadyLog    string                  // what it logs once it listens
	KillSignal  syscall.Signal          // if SIGKILL would leak something
	RefusesRoot bool
	Err         error // why its program was not found, for Start to return
}

// The superuser can run programs, so other users of the machine are kept out
// by a random password. Roles created later need none.
const accessRules = `host all,replication postgres 127.0.0.1/32 password
host all,replication all 127.0.0.1/32 trust
`

// PostgresSpec describes a Postgres that trades durability for speed. Each setting is "name=value".
func PostgresSpec(settings ...string) Spec {
	bin, err := findPostgres()
	password := rand.Text()
	settings = append([]string{
		"listen_addresses=" + loopback, "unix_socket_directories=", "hba_file=hba.conf",
		"fsync=off", "full_page_writes=off", "timezone=UTC", "max_connections=300",
		"wal_level=logical", "max_wal_senders=64", "max_replication_slots=64",
	}, settings...)
	return Spec{
		Name: "Postgres",
		URL: url.URL{
			Scheme: "postgres", User: url.UserPassword("postgres", password),
			Path: "/postgres", RawQuery: "sslmode=disable",
		},
		Files: map[string]string{"password": password, "hba.conf": accessRules},
		Setup: []string{
			filepath.Join(bin, "initdb"), "--pgdata=data", "--username=postgres", "--pwfile=password",
			"--auth=password", "--encoding=UTF8", "--locale=C", "--no-sync",
		},
		Command: func(port int) []string {
			command := []string{filepath.Join(bin, "postgres"), "-D", "data", "-p", strconv.Itoa(port)}
			for _, setting := range settings {
				command = append(command, "-c", setting)
			}
			return command
		},
		ReadyLog:    "database system is ready to accept",
		KillSignal:  syscall.SIGQUIT, // SIGKILL would leak its shared memory
		RefusesRoot: true,
		Err:         err,
	}
}

// RedisSpec describes a Redis that saves nothing unless args say so.
func RedisSpec(args ...string) Spec {
	server, err := findRedis()
	return Spec{
		Name: "Redis",
		URL:  url.URL{Scheme: "redis"},
		Command: func(port int) []string {
			return append([]string{server, "--bind", loopback, "--port", strconv.Itoa(port), "--save", ""}, args...)
		},
		ReadyLog: "Ready to accept connections",
		Err:      err,
	}
}
