package follow

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preheatd/preheatd/internal/policy"
)

const (
	barrierBacklog        = 4096
	noTransaction  uint32 = 0
)

var recheckBackoff = policy.Backoff{First: 200 * time.Microsecond, Longest: 100 * time.Millisecond}

// visibilityBarrier holds each commit until a new snapshot shows it. That is usually at once,
// but a commit that waits for a synchronous standby is sent long before.
type visibilityBarrier struct {
	pool  *pgxpool.Pool
	inbox chan waiter
	// arriving is the transaction that the decoder is reading, if any.
	arriving atomic.Uint32
}

type waiter struct {
	xid     uint32
	inOrder bool // also waits for all before it
	release func()
}

func (b *visibilityBarrier) submit(ctx context.Context, w waiter) {
	select {
	case b.inbox <- w:
	case <-ctx.Done():
	}
}

// afterEarlier calls release once a new snapshot shows every commit that the
// decoder has seen any part of, and every one from before the stream began.
func (b *visibilityBarrier) afterEarlier(ctx context.Context, release func()) {
	b.submit(ctx, waiter{xid: b.arriving.Load(), inOrder: true, release: release})
}

// run must begin after the stream does.
func (b *visibilityBarrier) run(ctx context.Context) error {
	// A commit that came too early for the slot has a lower id than this.
	horizon, err := ask[uint64](ctx, b.pool, "SELECT pg_current_xact_id()")
	if err != nil {
		return err
	}
	var waiting []waiter
	for checks := 0; ; checks++ {
		var recheck <-chan time.Time
		if len(waiting) > 0 {
			recheck = time.After(recheckBackoff.After(checks))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-recheck:
		case w := <-b.inbox:
			waiting, checks = append(waiting, w), 0
			for range len(b.inbox) {
				waiting = append(waiting, <-b.inbox)
			}
		}
		text, err := ask[string](ctx, b.pool, "SELECT pg_current_snapshot()::text")
		if err != nil {
			return err
		}
		now, err := parseSnapshot(text)
		if err != nil {
			return err
		}
		waiting = releaseVisible(waiting, now, now.xmin <= horizon)
	}
}

func releaseVisible(waiting []waiter, now snapshot, earlierHidden bool) (rest []waiter) {
	return slices.DeleteFunc(waiting, func(w waiter) bool {
		if w.inOrder && earlierHidden || w.xid != noTransaction && !now.shows(w.xid) {
			earlierHidden = true
			return false
		}
		w.release()
		return true
	})
}

func ask[T string | uint64](ctx context.Context, pool *pgxpool.Pool, sql string) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if err := pool.QueryRow(ctx, sql).Scan(&answer); err != nil {
		return answer, fmt.Errorf("ask which commits are visible: %w", err)
	}
	return answer, nil
}

// snapshot is a pg_snapshot. One answers for any number of commits.
type snapshot struct {
	xmin, xmax uint64
	running    []uint64
}

func parseSnapshot(text string) (snapshot, error) {
	var ids []uint64
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		id, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return snapshot{}, fmt.Errorf("read snapshot %q: %w", text, err)
		}
		ids = append(ids, id)
	}
	return snapshot{xmin: ids[0], xmax: ids[1], running: ids[2:]}, nil
}

// shows is pg_visible_in_snapshot, for the low 32 bits that the stream gives.
// They wrap around, so they stand for the nearest full id that ends in them.
func (s snapshot) shows(xid uint32) bool {
	full := s.xmax + uint64(int32(xid-uint32(s.xmax)))
	return full < s.xmax && !slices.Contains(s.running, full)
}
