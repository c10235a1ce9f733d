// Package migrations creates and upgrades the preheat schema.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/tern/v2/migrate"

	"github.com/preheatd/preheatd/internal/connect/sqlstate"
)

//go:embed *.sql
var files embed.FS

const (
	versionTable = "preheat.schema_version"
	lockID       = 0x70726568656174 // "preheat"
)

// ErrNotMigrated means that the schema is missing or older than this release.
var ErrNotMigrated = errors.New(`the preheat schema is missing or out of date: run "preheatd migrate"`)

// Latest is the schema version that this release needs.
func Latest() int {
	entries, _ := files.ReadDir(".") // an embedded directory always reads
	return len(entries)
}

// Apply brings the schema up to date and returns its version before and after.
// A newer schema is left as it is, so that pods of the last release can still
// start during a rollout.
//
// It is one transaction: callers take turns, and a pooler keeps it on one server connection.
func Apply(ctx context.Context, pool *pgxpool.Pool) (from, to int, err error) {
	err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", lockID); err != nil {
			return err
		}
		failure := pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) (err error) {
			from, err = upgrade(ctx, savepoint)
			return err
		})
		if failure != nil {
			// tern takes a lock for the session, and cannot release it in a failed
			// transaction. Behind a pooler that session, and so the lock, would live on.
			_, _ = tx.Exec(ctx, "SELECT pg_advisory_unlock_all()")
		}
		return failure
	})
	if err != nil {
		return 0, 0, fmt.Errorf("migrate the preheat schema: %w", err)
	}
	return from, max(from, Latest()), nil
}

func upgrade(ctx context.Context, tx pgx.Tx) (from int, err error) {
	// CREATE SCHEMA IF NOT EXISTS needs CREATE on the database even when it does nothing.
	var exists bool
	if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'preheat')").Scan(&exists); err != nil {
		return 0, err
	}
	if !exists {
		if _, err := tx.Exec(ctx, "CREATE SCHEMA preheat"); err != nil {
			return 0, err
		}
	}
	migrator, err := migrate.NewMigratorEx(ctx, tx.Conn(), versionTable, &migrate.MigratorOptions{DisableTx: true})
	if err != nil {
		return 0, err
	}
	current, err := migrator.GetCurrentVersion(ctx)
	if err != nil || int(current) >= Latest() {
		return int(current), err
	}
	if err := migrator.LoadMigrations(files); err != nil {
		return 0, err
	}
	return int(current), migrator.Migrate(ctx)
}

// Check returns ErrNotMigrated unless the schema is ready for this release.
func Check(ctx context.Context, pool *pgxpool.Pool) error {
	var version int
	err := pool.QueryRow(ctx, "SELECT version FROM "+versionTable).Scan(&version)
	if sqlstate.Is(err, pgerrcode.UndefinedTable) || err == nil && version < Latest() {
		return ErrNotMigrated
	}
	if err != nil {
		return fmt.Errorf("read the preheat schema's version: %w", err)
	}
	return nil
}
