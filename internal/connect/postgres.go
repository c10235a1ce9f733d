// Package connect opens Postgres and Redis with the settings that the promises
// depend on, and refuses servers that cannot keep them. Its errors never show a password.
package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preheatd/preheatd/internal/connect/sqlstate"
)

// ErrUnusable marks a failure that waiting will not cure: a malformed URL,
// refused credentials, or a server that is too old.
var ErrUnusable = errors.New("cannot be used")

const (
	connectTimeout = 5 * time.Second
	oldestPostgres = 14
)

// PostgresConfig reads a Postgres URL or keyword string.
func PostgresConfig(url string) (*pgxpool.Config, error) {
	config, err := parsePostgres(url)
	if err != nil {
		return nil, fmt.Errorf("the Postgres URL %w: %w", ErrUnusable, err)
	}
	conn := config.ConnConfig
	// Unnamed statements work behind any PgBouncer.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "preheatd"
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	return config, nil
}

var errNotPostgresURL = errors.New("it neither begins with postgres:// nor is a valid keyword string; there, quote a value that has a space")

// parsePostgres passes on pgx's error only for a sound URL: pgx masks only a password that it can find.
func parsePostgres(url string) (*pgxpool.Config, error) {
	isURL := strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://")
	if firstKeyword, _, _ := strings.Cut(url, "="); !isURL && strings.Contains(firstKeyword, ":") {
		return nil, errNotPostgresURL
	}
	config, err := pgxpool.ParseConfig(url)
	switch file, ofFile := errors.AsType[*fs.PathError](err); {
	case ofFile:
		return nil, file
	case err != nil && !isURL:
		return nil, errNotPostgresURL
	case err != nil:
		return nil, cmp.Or(strayPassword(url), err)
	case strings.Index(config.ConnConfig.Host, "@") > 0,
		strings.Contains(config.ConnConfig.Database, "@") && strayPassword(url) != nil:
		return nil, errStrayPassword
	}
	return config, nil
}

// Postgres returns a pool of at most maxConns connections. It connects on first use.
func Postgres(url string, maxConns int) (*pgxpool.Pool, error) {
	config, err := PostgresConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = int32(maxConns)
	config.PingTimeout = connectTimeout
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		return checkPostgresVersion(conn.PgConn().ParameterStatus("server_version"))
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// PingPostgres connects, to learn whether the pool can be used as the registry's.
func PingPostgres(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	var standby bool
	err := pool.QueryRow(ctx, "SELECT pg_is_in_recovery()").Scan(&standby)
	if sqlstate.Is(err, pgerrcode.InvalidAuthorizationSpecification, pgerrcode.InvalidPassword, pgerrcode.InvalidCatalogName) {
		return fmt.Errorf("the Postgres URL %w: %w", ErrUnusable, err)
	}
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	if standby {
		return fmt.Errorf("the Postgres URL %w: it names a standby, and --postgres-url must be the primary; a standby can be the --source-url", ErrUnusable)
	}
	return nil
}

func checkPostgresVersion(version string) error {
	if majorVersion(version) < oldestPostgres {
		return fmt.Errorf("this Postgres %w: it is version %s, and preheatd needs %d or later", ErrUnusable, version, oldestPostgres)
	}
	return nil
}

// majorVersion reads the leading number of "15.4 (Debian)", "18beta1" or "7.0.15".
func majorVersion(version string) int {
	major, _ := strconv.Atoi(strings.TrimSuffix(version, strings.TrimLeft(version, "0123456789")))
	return major
}
