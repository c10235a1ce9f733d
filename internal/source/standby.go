package source

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// notMeasured is a position that no standby has reached.
	notMeasured int64 = math.MaxInt64
	standbyWait       = 5 * time.Second
)

// walPosition is how far the primary's log has got.
type walPosition struct {
	system            int64
	inRecovery        bool
	inserted, flushed int64
	// flushDelay is the longest that an asynchronous commit stays unflushed:
	// three times wal_writer_delay, by the Postgres manual.
	flushDelay time.Duration
}

func (s *Source) primaryPosition(ctx context.Context) (p walPosition, err error) {
	err = s.primary.QueryRow(ctx, `
		SELECT system_identifier, pg_is_in_recovery(),
		       CASE WHEN pg_is_in_recovery() THEN 0 ELSE pg_current_wal_insert_lsn() - '0/0' END::bigint,
		       CASE WHEN pg_is_in_recovery() THEN 0 ELSE pg_current_wal_flush_lsn() - '0/0' END::bigint,
		       3 * current_setting('wal_writer_delay')::interval
		FROM pg_control_system()`).Scan(&p.system, &p.inRecovery, &p.inserted, &p.flushed, &p.flushDelay)
	if err != nil {
		return p, fmt.Errorf("the source is a standby, and the primary's position cannot be read: %w", err)
	}
	if p.inRecovery {
		return p, errors.New("the source is a standby, and so is the registry's server: --postgres-url must be the primary")
	}
	return p, nil
}

// awaitStandby waits until the source has replayed every commit that the
// primary has now, and returns the position that this takes.
func (s *Source) awaitStandby(ctx context.Context) (needed int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, standbyWait)
	defer cancel()
	var primary walPosition
	var since time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		var system int64
		var replayed *int64
		err = s.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `
				SELECT system_identifier, CASE WHEN pg_is_in_recovery() THEN (pg_last_wal_replay_lsn() - '0/0')::bigint END
				FROM pg_control_system()`).Scan(&system, &replayed)
		})
		if err == nil && replayed == nil {
			return notMeasured, nil // promoted
		}
		if err == nil && since.IsZero() {
			primary, err = s.primaryPosition(ctx)
			needed, since = primary.inserted, time.Now()
		} else if err == nil && time.Since(since) > primary.flushDelay {
			// An idle primary may never flush the end of its log. By now that end holds no commit.
			primary, err = s.primaryPosition(ctx)
			needed, primary.flushDelay = min(needed, primary.flushed), standbyWait
		}
		switch {
		case !since.IsZero() && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return 0, fmt.Errorf("%w within %s", errBehind, standbyWait)
		case err != nil:
			return 0, err
		case system != primary.system:
			return 0, errors.New("the source is a standby of another server than the registry's, so its lag cannot be measured")
		case *replayed >= needed:
			return needed, nil
		}
		time.Sleep(pause)
	}
}
