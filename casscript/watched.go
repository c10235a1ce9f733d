package casscript

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A transaction compares keys here, and not in Lua:
//
//  1. WATCH the keys.
//  2. Read them again, and refuse those that differ from their snapshots.
//  3. Write the others in MULTI. Redis runs it only if no key was touched since step 1.
//
// With a load between steps 1 and 2, that shows even a value that went from A to B
// and back. Without one it serves large values: Lua hashes every string that it
// meets, which for those costs Redis more than all the rest of a refresh.

const (
	// largeBytes is the size from which a transaction pays for its round trips.
	largeBytes = 2 << 10
	// KeysPerWatch is modest because Redis 7 takes quadratic time to watch keys.
	KeysPerWatch = 256
)

// Watch is a connection that notices any write to some keys.
type Watch struct{ tx *redis.Tx }

// Watch calls work while the keys are watched. Its argument is nil if there are no keys,
// or if WATCH is not to be had: it is not allowed, or on a cluster needs a connection for each key.
func (s *Store) Watch(ctx context.Context, keys []string, work func(*Watch)) {
	watched := false
	if len(keys) > 0 && !s.cluster && s.watches.Acquire(ctx, 1) == nil {
		_ = s.watch(ctx, keys, func(w *Watch) error { watched = true; work(w); return nil }) // work's own calls meet any outage
		s.watches.Release(1)
	}
	if !watched {
		work(nil)
	}
}

// watch sends nothing twice: go-redis keeps a transaction on one connection, and fails it if that breaks.
func (s *Store) watch(ctx context.Context, keys []string, work func(*Watch) error) error {
	return s.rdb.Watch(ctx, func(tx *redis.Tx) error {
		// If an ACL refused MULTI, the writes that follow it in the pipeline would run unguarded.
		if _, err := tx.TxPipelined(ctx, func(trial redis.Pipeliner) error { return trial.Time(ctx).Err() }); err != nil {
			return err
		}
		if err := tx.Watch(ctx, keys...).Err(); err != nil {
			return err
		}
		return work(&Watch{tx})
	})
}

// Swap applies the changes whose guard is [Untouched], or refuses them all if any
// watched key was written. It passes the others to swap. Call it once; w may be nil.
func (w *Watch) Swap(ctx context.Context, changes []Change, swap func(context.Context, []Change) []Result) []Result {
	if w == nil {
		return swap(ctx, changes)
	}
	results := make([]Result, len(changes))
	watched, others := partition(stepsOf(changes), func(s step) bool { return s.Guard == Untouched })
	if err := w.commit(ctx, watched, results); errors.Is(err, redis.TxFailedErr) {
		for _, s := range watched {
			results[s.position] = Result{Outcome: Refused}
		}
	} else if err != nil {
		fail(watched, err, results)
	}
	rest := make([]Change, len(others))
	for n, s := range others {
		rest[n] = *s.Change
	}
	for n, result := range swap(ctx, rest) {
		results[others[n].position] = result
	}
	return results
}

func partition(steps []step, chosen func(step) bool) (in, out []step) {
	for _, s := range steps {
		if chosen(s) {
			in = append(in, s)
		} else {
			out = append(out, s)
		}
	}
	return in, out
}

// swapLarge carries out the steps that rewrite a large value, and returns those left for the script.
func (s *Store) swapLarge(ctx context.Context, steps []step, results []Result) []step {
	if s.cluster || !slices.ContainsFunc(steps, step.large) {
		return steps
	}
	large, left := partition(steps, step.large)
	for part := range slices.Chunk(large, KeysPerWatch) {
		keys := make([]string, len(part))
		for i := range part {
			keys[i] = part[i].Key
		}
		if err := s.watch(ctx, keys, func(w *Watch) error { return w.commit(ctx, part, results) }); answered(err) {
			left = append(left, part...) // Redis declined, so the script decides for each key
		} else if err != nil {
			fail(part, err, results)
		}
	}
	return left
}

func (s step) large() bool {
	return s.Action == Set && s.comparesValue() && len(s.before) >= largeBytes
}

func (w *Watch) commit(ctx context.Context, steps []step, results []Result) error {
	same, err := stillSame(ctx, w.tx.Pipeline(), steps)
	if err != nil {
		return err
	}
	writes := w.tx.TxPipeline()
	for i := range steps {
		outcome := Refused
		if same[i] {
			outcome = Applied
			steps[i].queueWrite(ctx, writes)
		}
		results[steps[i].position] = Result{Outcome: outcome}
	}
	_, err = writes.Exec(ctx)
	return err
}

var rereads = sync.Pool{New: func() any { return new([]byte) }}

func stillSame(ctx context.Context, pipe redis.Pipeliner, steps []step) ([]bool, error) {
	buffer := rereads.Get().(*[]byte)
	defer rereads.Put(buffer)
	size := 0
	for i := range steps {
		size += len(steps[i].before) + 1
	}
	*buffer = slices.Grow((*buffer)[:0], size)[:size]

	values, expiries := make([]*redis.ZeroCopyStringCmd, len(steps)), make([]*redis.IntCmd, len(steps))
	for i, room := 0, *buffer; i < len(steps); i++ {
		// One byte more than was captured shows a value that has grown, without reading it all.
		n := len(steps[i].before)
		values[i], room = redis.NewZeroCopyStringCmd(ctx, room[:n+1:n+1], "getrange", steps[i].Key, 0, n), room[n+1:]
		_ = pipe.Process(ctx, values[i])
		if steps[i].comparesExpiry() {
			expiries[i] = redis.NewIntCmd(ctx, "pexpiretime", steps[i].Key)
			_ = pipe.Process(ctx, expiries[i])
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	same := make([]bool, len(steps))
	for i := range steps {
		same[i] = string(values[i].Bytes()) == steps[i].before && (expiries[i] == nil || expiries[i].Val() == steps[i].Before.ExpireAt)
	}
	return same, nil
}

// queueWrite is swap.lua's delete, set and patch.
func (s *step) queueWrite(ctx context.Context, pipe redis.Pipeliner) {
	switch s.action {
	case Delete:
		pipe.Del(ctx, s.Key)
		return
	case patch:
		pipe.SetRange(ctx, s.Key, int64(s.offset), s.bytes)
	default:
		pipe.Set(ctx, s.Key, s.bytes, redis.KeepTTL)
	}
	switch {
	case s.Time == NoExpiry:
		pipe.Persist(ctx, s.Key)
	case s.Renew:
		pipe.Do(ctx, "pexpireat", s.Key, s.Time, "gt")
	case s.Time != KeepTTL:
		pipe.Do(ctx, "pexpireat", s.Key, s.Time)
	}
}

// answered reports whether err is a reply from Redis, and not the lack of one.
func answered(err error) bool {
	_, reply := errors.AsType[redis.Error](err)
	return reply
}
