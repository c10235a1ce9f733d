package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/preheatd/preheatd/internal/pause"
)

const (
	// notMeasured is a position that no standby has reached.
	notMeasured int64 = math.MaxInt64
	standbyWait       = 5 * time.Second
	// flushPatience is a little over the default wal_writer_delay.
	flushPatience = 250 * time.Millisecond
)

var (
	errOtherServer = errors.New("the source is a standby of another server than the registry's, so its lag cannot be measured")
	errDiverged    = errors.New("the source is a standby that is ahead of the primary, as after a failover that lost commits")
)

// Reach reports whether a source with a pool of its own can be connected to. It
// asks only when there is no connection, and so never waits behind a query.
func (db *DB) Reach(ctx context.Context) error {
	if stat := db.pool.Stat(); db.pool == db.primary || stat.AcquiredConns()+stat.IdleConns() > 0 {
		return nil
	}
	return db.pool.Ping(ctx)
}

// walPosition is how far a server has got in the log of its system.
type walPosition struct {
	system  int64
	standby bool
	at      int64 // replayed by a standby, inserted by a primary
}

const selectPosition = `
SELECT system_identifier, pg_is_in_recovery(),
       (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END - '0/0')::bigint
FROM pg_control_system()`

func (db *DB) sourcePosition(ctx context.Context) (p walPosition, err error) {
	err = db.withConn(ctx, new(speed), func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, selectPosition).Scan(&p.system, &p.standby, &p.at)
	})
	return p, err
}

// positionToReach is past every commit that the primary has, the asynchronous
// ones too. It fails unless standby, read before, is following that primary.
func (db *DB) positionToReach(ctx context.Context, standby walPosition) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, standbyWait)
	defer cancel()
	var p walPosition
	switch err := db.primary.QueryRow(ctx, selectPosition).Scan(&p.system, &p.standby, &p.at); {
	case err != nil:
		return 0, fmt.Errorf("the source is a standby, and the primary's position cannot be read: %w", err)
	case p.standby:
		return 0, errors.New("the source is a standby, and so is the registry's server: --postgres-url must be the primary")
	case p.system != standby.system:
		return 0, errOtherServer
	case p.at < standby.at:
		return 0, errDiverged
	}
	return p.at, nil
}

// flushPrimary sees to it that the log is sent up to position. An idle primary
// keeps back an end that holds no commit, and nothing tells that from an
// asynchronous commit on a slow disk. An empty commit gets either flushed.
func (db *DB) flushPrimary(ctx context.Context, position int64) error {
	ctx, cancel := context.WithTimeout(ctx, standbyWait)
	defer cancel()
	_, err := db.primary.Exec(ctx, "SELECT pg_current_xact_id() WHERE (pg_current_wal_flush_lsn() - '0/0')::bigint < $1", position)
	if err != nil {
		return fmt.Errorf("the source is a standby, and the primary's log cannot be flushed: %w", err)
	}
	return nil
}

// awaitStandby waits until the source has replayed every commit that the
// primary has now, and returns the position that this takes.
func (db *DB) awaitStandby(ctx context.Context) (needed int64, err error) {
	source, err := db.sourcePosition(ctx)
	if err != nil || !source.standby {
		return notMeasured, err
	}
	if needed, err = db.positionToReach(ctx, source); err != nil {
		return 0, err
	}
	began, flushed := time.Now(), false
	for wait := time.Millisecond; source.at < needed; wait = min(2*wait, 50*time.Millisecond) {
		if time.Since(began) > standbyWait {
			return 0, fmt.Errorf("%w within %s", errBehind, standbyWait)
		}
		if !flushed && time.Since(began) > flushPatience {
			flushed = true
			if err := db.flushPrimary(ctx, needed); err != nil {
				return 0, err
			}
		}
		if err := pause.For(ctx, wait); err != nil {
			return 0, err
		}
		if source, err = db.sourcePosition(ctx); err != nil || !source.standby {
			return notMeasured, err
		}
	}
	return needed, nil
}
