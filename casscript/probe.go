package casscript

import (
	"context"
	_ "embed"

	"github.com/redis/go-redis/v9"
)

// Expiries reads each key's expiry and none of its value.
func (s *Store) Expiries(ctx context.Context, keys []string) []Snapshot {
	pipe := s.rdb.Pipeline()
	expiries := s.queueExpiries(ctx, pipe, keys)
	_, _ = pipe.Exec(ctx) // each command has its own error
	snaps := make([]Snapshot, len(keys))
	for i := range snaps {
		var err error
		if snaps[i].ExpireAt, err = expiries.at(i); err != nil {
			snaps[i].Err = captureError(err)
		}
	}
	return snaps
}

// Ranges reads the same GETRANGE of each key, at a cost that does not depend on the
// size of the values. It cannot tell an absent key from an empty one.
func (s *Store) Ranges(ctx context.Context, keys []string, start, end int64) []Snapshot {
	pipe := s.rdb.Pipeline()
	ranges := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		ranges[i] = pipe.GetRange(ctx, key, start, end)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	parts := make([]Snapshot, len(keys))
	for i, cmd := range ranges {
		parts[i] = Snapshot{Value: bytesOf(cmd.Val()), ExpireAt: Unread}
		if err := cmd.Err(); err != nil {
			parts[i].Err = captureError(err)
		}
	}
	return parts
}

// Sizes returns the length of each key's value: 0 if it is absent, of another type, or cannot be read.
func (s *Store) Sizes(ctx context.Context, keys []string) []int {
	pipe := s.rdb.Pipeline()
	lengths := make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		lengths[i] = pipe.StrLen(ctx, key)
	}
	_, _ = pipe.Exec(ctx) // the capture that follows reports any error
	sizes := make([]int, len(keys))
	for i, length := range lengths {
		sizes[i] = int(length.Val())
	}
	return sizes
}

//go:embed expiries.lua
var expiriesSource string

type queuedExpiries struct {
	each     []*redis.IntCmd
	together []*redis.IntSliceCmd
	perCall  int
}

func (s *Store) queueExpiries(ctx context.Context, pipe redis.Pipeliner, keys []string) queuedExpiries {
	queued := queuedExpiries{perCall: s.keysPerCommand()}
	for from := 0; from < len(keys); from += queued.perCall {
		part := keys[from:min(from+queued.perCall, len(keys))]
		if len(part) == 1 && from == len(queued.each) {
			cmd := redis.NewIntCmd(ctx, "pexpiretime", part[0])
			queued.each = append(queued.each, cmd)
			_ = pipe.Process(ctx, cmd)
			continue
		}
		// The source is shorter than a few keys, and sending it rules out NOSCRIPT.
		args := append(command(len(part)+2, "eval"), expiriesSource, len(part))
		cmd := redis.NewIntSliceCmd(ctx, appendKeys(args, part)...)
		queued.together = append(queued.together, cmd)
		_ = pipe.Process(ctx, cmd)
	}
	return queued
}

func (q queuedExpiries) at(i int) (int64, error) {
	if q.each != nil {
		return q.each[i].Result()
	}
	if q.together == nil {
		return Unread, nil
	}
	times, err := q.together[i/q.perCall].Result()
	if err != nil {
		return 0, err
	}
	return times[i%q.perCall], nil
}
