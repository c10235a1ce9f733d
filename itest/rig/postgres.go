package rig

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

var (
	databaseCount  atomic.Int64
	sharedPostgres = sync.OnceValues(func() (*throwaway.Server, error) {
		server, err := throwaway.Start(context.Background(), throwaway.PostgresSpec())
		if err == nil {
			closeAfterTests(server.Close)
		}
		return server, err
	})
)

// Database returns the superuser's URL of a new, empty database on a Postgres
// that the tests of this process share.
func Database(t testing.TB) string {
	t.Helper()
	requireMain(t)
	server, err := sharedPostgres()
	require.NoError(t, err)

	name := fmt.Sprintf("test_%d", databaseCount.Add(1))
	Exec(t, server.URL(), "CREATE DATABASE "+name+" TEMPLATE template0")
	t.Cleanup(func() {
		// This only saves disk space, so a replication slot that is still in
		// use may prevent it.
		_ = execWithin(2*time.Second, server.URL(), "DROP DATABASE "+name+" WITH (FORCE)")
	})
	database := parseURL(t, server.URL())
	database.Path = "/" + name
	return database.String()
}

// DatabaseLog returns the log of the Postgres that holds every [Database].
func DatabaseLog(t testing.TB) string {
	t.Helper()
	server, err := sharedPostgres()
	require.NoError(t, err)
	return server.Log()
}

// Exec runs sql, which may hold several statements, on a connection of its own.
// It is for a database that has no [Rig].
func Exec(t testing.TB, databaseURL, sql string) {
	t.Helper()
	require.NoError(t, execWithin(Patience, databaseURL, sql), sql)
}

// Value returns the single value that sql selects, on a connection of its own.
func Value[T comparable](t testing.TB, databaseURL, sql string) (value T) {
	t.Helper()
	require.NoError(t, withConn(Patience, databaseURL, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, sql, pgx.QueryExecModeSimpleProtocol).Scan(&value)
	}), sql)
	return value
}

func execWithin(timeout time.Duration, databaseURL, sql string) error {
	return withConn(timeout, databaseURL, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

func withConn(timeout time.Duration, databaseURL string, use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return use(ctx, conn)
}

// PostgresServer is one test's Postgres. Its data survives a restart.
type PostgresServer struct {
	*Server
	settings []string
}

// Postgres starts a private Postgres. Each setting is "name=value".
func Postgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	return &PostgresServer{Server: startServer(t, throwaway.PostgresSpec(settings...)), settings: settings}
}

// Standby is a read-only copy that streams from a primary.
type Standby struct {
	*Server
	primary *PostgresServer
}

// Standby starts a streaming standby with the primary's settings.
func (p *PostgresServer) Standby() *Standby {
	p.t.Helper()
	spec := throwaway.PostgresSpec(p.settings...)
	spec.URL.User = parseURL(p.t, p.URL()).User
	spec.Setup = []string{
		filepath.Join(filepath.Dir(spec.Setup[0]), "pg_basebackup"), "--dbname=" + p.URL(),
		"--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest",
	}
	return &Standby{Server: startServer(p.t, spec), primary: p}
}

// PauseReplay returns once the standby has stopped applying changes.
func (s *Standby) PauseReplay() {
	s.t.Helper()
	Exec(s.t, s.URL(), "SELECT pg_wal_replay_pause()")
	Eventually(s.t, Patience, "the standby pauses", func() bool {
		return Value[string](s.t, s.URL(), "SELECT pg_get_wal_replay_pause_state()") == "paused"
	})
}

// ResumeReplay undoes PauseReplay.
func (s *Standby) ResumeReplay() {
	s.t.Helper()
	Exec(s.t, s.URL(), "SELECT pg_wal_replay_resume()")
}

// CatchUp returns once the standby shows all that the primary has committed.
func (s *Standby) CatchUp() {
	s.t.Helper()
	position := Value[string](s.t, s.primary.URL(), "SELECT pg_current_wal_flush_lsn()::text")
	Eventually(s.t, Patience, "the standby replays up to "+position, func() bool {
		return Value[bool](s.t, s.URL(), "SELECT pg_last_wal_replay_lsn() >= '"+position+"'")
	})
}
