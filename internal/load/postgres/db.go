// Package postgres runs the SQL of lists: as one statement, under a timeout, with
// ids only ever bound, in a read-only transaction that is always rolled back.
package postgres

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// replyGrace is how long after its timeout Postgres may take to say so.
const replyGrace = 2 * time.Second

// DB is the database where list SQL runs.
type DB struct {
	pool    *pgxpool.Pool
	primary *pgxpool.Pool // the registry's server, which a standby is measured against
	slots   slots
	timeout time.Duration
	standby atomic.Bool
}

// New returns a DB that runs at most conns statements at a time. primary may be pool itself.
func New(pool, primary *pgxpool.Pool, conns int, timeout time.Duration) *DB {
	return &DB{pool: pool, primary: primary, slots: newSlots(conns), timeout: timeout}
}

// statement is SQL with at most one parameter.
type statement struct {
	sql           string
	speed         *speed
	paramOIDs     []uint32
	paramFormats  []int16
	resultFormats []int16
	bind          func(*pgx.Conn) ([]byte, error) // encodes the parameter
}

// guards runs before each statement, in its transaction. Under READ COMMITTED
// the statement's snapshot begins afterwards, so it sees all that was replayed.
const guards = `SELECT CASE WHEN pg_is_in_recovery() THEN (pg_last_wal_replay_lsn() - '0/0')::text END,
	set_config('statement_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true),
	set_config('extra_float_digits', '1', true)`

var errBehind = errors.New("the source is a standby that has not replayed the primary's latest commits")

// run passes the statement's rows to read. Their snapshot holds every commit
// that the primary had when run was called.
func (db *DB) run(ctx context.Context, stmt statement, read func(*pgconn.ResultReader) error) (err error) {
	// The first try may find that the source has become a standby.
	for range 2 {
		needed := notMeasured
		if db.standby.Load() {
			if needed, err = db.awaitStandby(ctx); err != nil {
				return err
			}
		}
		err = db.withConn(ctx, stmt.speed, func(ctx context.Context, conn *pgx.Conn) error {
			return db.runOn(ctx, conn, stmt, needed, read)
		})
		if !errors.Is(err, errBehind) {
			break
		}
	}
	return err
}

func (db *DB) runOn(ctx context.Context, conn *pgx.Conn, stmt statement, needed int64, read func(*pgconn.ResultReader) error) (err error) {
	params := make([][]byte, len(stmt.paramOIDs)) // NULL, unless it is bound
	if stmt.bind != nil {
		if params[0], err = stmt.bind(conn); err != nil {
			return err
		}
	}
	// One round trip. The rollback also undoes a query that made its transaction writable.
	var batch pgconn.Batch
	batch.ExecParams("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", nil, nil, nil, nil)
	batch.ExecParams(guards, [][]byte{strconv.AppendInt(nil, db.timeout.Milliseconds(), 10)}, nil, nil, nil)
	batch.ExecParams(stmt.sql, params, stmt.paramOIDs, stmt.paramFormats, stmt.resultFormats)
	batch.ExecParams("ROLLBACK", nil, nil, nil, nil)

	results := conn.PgConn().ExecBatch(ctx, &batch)
	for step := 0; err == nil && results.NextResult(); step++ {
		switch reader := results.ResultReader(); step {
		case 1:
			err = db.checkReplayed(reader.Read(), needed)
		case 2:
			err = read(reader)
			_, _ = reader.Close() // results reports the error
		default:
			_, _ = reader.Close()
		}
	}
	if failure := results.Close(); failure != nil && !errors.Is(err, errBehind) {
		err = failure
	}
	if conn.PgConn().TxStatus() != 'I' {
		_ = conn.PgConn().Exec(ctx, "ROLLBACK").Close() // if this fails, the pool drops the connection
	}
	return err
}

func (db *DB) checkReplayed(result *pgconn.Result, needed int64) error {
	if result.Err != nil {
		return result.Err
	}
	position := result.Rows[0][0]
	db.standby.Store(position != nil)
	if position == nil {
		return nil
	}
	replayed, err := strconv.ParseInt(string(position), 10, 64)
	if err == nil && replayed < needed {
		return errBehind
	}
	return err
}
