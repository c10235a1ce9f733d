package client

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/casscript"
)

// unreadable tells a failure of Redis from a key of another type.
func unreadable(snap casscript.Snapshot) bool {
	return snap.Err != nil && !errors.Is(snap.Err, casscript.ErrNotString)
}

// read appends the keys' values to snaps. It asks for their Redis expiries only
// if the format has no expiry of its own.
func (c *Cache[K, V]) read(ctx context.Context, keys []string, snaps []casscript.Snapshot) []casscript.Snapshot {
	switch {
	case !c.format.HasExpiry():
		return c.store.Capture(ctx, keys)
	case len(keys) == 1:
		return append(snaps, snapshotOf(c.rdb.Get(ctx, keys[0]).Bytes()))
	}
	snaps = make([]casscript.Snapshot, len(keys))
	if c.cluster {
		pipe := c.rdb.Pipeline()
		values := make([]*redis.StringCmd, len(keys))
		for i, key := range keys {
			values[i] = pipe.Get(ctx, key)
		}
		_, _ = pipe.Exec(ctx) // each command has its own error
		for i, value := range values {
			snaps[i] = snapshotOf(value.Bytes())
		}
		return snaps
	}
	c.readTogether(ctx, keys, snaps)
	return snaps
}

// readTogether is an MGET without go-redis's allocations for each key, which
// pays for most of what it costs to read the format.
func (c *Cache[K, V]) readTogether(ctx context.Context, keys []string, snaps []casscript.Snapshot) {
	args := append(make([]any, 0, 1+len(keys)), "mget")
	for i := range keys {
		args = append(args, &keys[i])
	}
	cmd := redis.NewStringSliceCmd(ctx, args...)
	_ = c.rdb.Process(ctx, cmd)
	values, err := cmd.Result()
	for i := range snaps {
		switch {
		case err != nil:
			snaps[i] = snapshotOf(nil, err)
		case values[i] == "": // or empty, or of another type; the miss looks closer
			snaps[i].ExpireAt = casscript.Absent
		default:
			snaps[i].Value = unsafe.Slice(unsafe.StringData(values[i]), len(values[i]))
		}
	}
}

func snapshotOf(value []byte, err error) casscript.Snapshot {
	switch {
	case err == nil:
		return casscript.Snapshot{Value: value}
	case errors.Is(err, redis.Nil):
		return casscript.Snapshot{ExpireAt: casscript.Absent}
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return casscript.Snapshot{Err: casscript.ErrNotString}
	default:
		return casscript.Snapshot{Err: fmt.Errorf("read from Redis: %w", err)}
	}
}
