package casscript

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Lua hashes every string that it meets, which for a large value costs Redis
// more than all the rest of a refresh. So a large value is compared here:
//
//  1. WATCH the keys.
//  2. Read them again, and refuse those that differ from their snapshots.
//  3. Write the others in MULTI. Redis runs it only if no key was touched since step 1.
//
// If Redis declines, the script decides for each key.

const (
	// watchedBytes is the size from which that pays for its round trips.
	watchedBytes = 2 << 10
	// keysPerWatch is modest because Redis 7 takes quadratic time to watch keys.
	keysPerWatch = 256
)

// swapLarge carries out the steps that rewrite a large value, and returns those left for the script.
func (s *Store) swapLarge(ctx context.Context, steps []step, results []Result) (left []step) {
	// On a cluster, each key would need round trips of its own.
	if s.cluster || !slices.ContainsFunc(steps, step.large) {
		return steps
	}
	var large []step
	for _, step := range steps {
		if step.large() {
			large = append(large, step)
		} else {
			left = append(left, step)
		}
	}
	for part := range slices.Chunk(large, keysPerWatch) {
		if err := s.swapWatched(ctx, part, results); answered(err) {
			left = append(left, part...)
		} else if err != nil {
			fail(part, err, results)
		}
	}
	return left
}

func (s step) large() bool { return s.Action == Set && len(s.before) >= watchedBytes }

// swapWatched is sent once: go-redis keeps a transaction on one connection, and fails it if that breaks.
func (s *Store) swapWatched(ctx context.Context, steps []step, results []Result) error {
	keys := make([]string, len(steps))
	for i := range steps {
		keys[i] = steps[i].Key
	}
	return s.rdb.Watch(ctx, func(tx *redis.Tx) error {
		// If an ACL refused MULTI, the writes that follow it in the pipeline would run unguarded.
		if _, err := tx.TxPipelined(ctx, func(trial redis.Pipeliner) error { return trial.Time(ctx).Err() }); err != nil {
			return err
		}
		if err := tx.Watch(ctx, keys...).Err(); err != nil {
			return err
		}
		same, err := stillSame(ctx, tx.Pipeline(), steps)
		if err != nil {
			return err
		}
		writes := tx.TxPipeline()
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
	})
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
		if steps[i].CompareExpiry {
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

// queueWrite is swap.lua's set and patch.
func (s *step) queueWrite(ctx context.Context, pipe redis.Pipeliner) {
	if s.action == patch {
		pipe.SetRange(ctx, s.Key, int64(s.offset), s.bytes)
	} else {
		pipe.Set(ctx, s.Key, s.bytes, redis.KeepTTL)
	}
	switch {
	case s.Time == NoExpiry:
		pipe.Persist(ctx, s.Key)
	case s.KeepNoTTL:
		pipe.Do(ctx, "pexpireat", s.Key, s.Time, "xx")
	default:
		pipe.Do(ctx, "pexpireat", s.Key, s.Time)
	}
}

// answered reports whether err is a reply from Redis, and not the lack of one.
func answered(err error) bool {
	_, reply := errors.AsType[redis.Error](err)
	return reply
}
