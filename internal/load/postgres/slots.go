package postgres

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/preheatd/preheatd/internal/connect/sqlstate"
	"github.com/preheatd/preheatd/internal/load"
)

// expressLimit is the longest that a statement may keep the express slot.
const expressLimit = time.Second

// slots bounds the statements that run at a time. One of them is the express
// slot, for queries that have been quick. So lists that wait on a locked table
// cannot keep every connection from the others: each has that slot once.
type slots struct {
	general chan struct{}
	express chan struct{} // nil if there is only one slot
}

func newSlots(conns int) slots {
	if conns == 1 {
		return slots{general: make(chan struct{}, 1)}
	}
	return slots{general: make(chan struct{}, conns-1), express: make(chan struct{}, 1)}
}

// speed is what is known of a query's speed. A nil speed is always slow.
type speed struct{ slow atomic.Bool }

// take returns the slot that it has put a token in.
func (s slots) take(ctx context.Context, known *speed) (chan struct{}, error) {
	express := s.express
	if known == nil || known.slow.Load() {
		express = nil
	}
	select {
	case s.general <- struct{}{}:
		return s.general, nil
	default:
	}
	select {
	case s.general <- struct{}{}:
		return s.general, nil
	case express <- struct{}{}:
		return express, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// withConn lends a connection. Waiting for one does not count towards the
// timeout. If use outstays the express slot, it is cut short and called again.
func (db *DB) withConn(ctx context.Context, known *speed, use func(context.Context, *pgx.Conn) error) error {
	for {
		slot, err := db.slots.take(ctx, known)
		if err != nil {
			return err
		}
		if slot == db.slots.express && known.slow.Load() { // it turned slow while this call waited
			<-slot
			continue
		}
		limit, began := db.timeout+replyGrace, time.Now()
		if slot == db.slots.express {
			limit = expressLimit
		}
		ranOut, err := db.useConn(ctx, limit, use)
		if known != nil {
			known.slow.Store(time.Since(began) > expressLimit/2)
		}
		<-slot
		switch {
		case ranOut && slot == db.slots.express:
			known = nil
		case ranOut || ctx.Err() == nil && sqlstate.Is(err, pgerrcode.QueryCanceled):
			return fmt.Errorf("%w after %s: %w", load.ErrTimeout, db.timeout, err)
		default:
			return err
		}
	}
}

func (db *DB) useConn(parent context.Context, limit time.Duration, use func(context.Context, *pgx.Conn) error) (ranOut bool, err error) {
	connecting, cancel := context.WithTimeout(parent, db.timeout+replyGrace)
	defer cancel()
	conn, err := db.pool.Acquire(connecting)
	if err != nil {
		return false, fmt.Errorf("connect to Postgres: %w", err)
	}
	defer conn.Release()
	ctx, cancel := context.WithTimeout(parent, limit)
	defer cancel()
	err = use(ctx, conn.Conn())
	return err != nil && parent.Err() == nil && ctx.Err() != nil, err
}
