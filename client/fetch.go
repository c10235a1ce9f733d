package client

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/casscript"
)

// redisFailure tells a failure of Redis from a key of another type.
func redisFailure(snap casscript.Snapshot) error {
	if snap.Err == nil || errors.Is(snap.Err, casscript.ErrNotString) {
		return nil
	}
	return snap.Err
}

// now is Redis's time. Only the first call asks Redis.
func (c *Cache[K, V]) now(ctx context.Context) (int64, error) {
	if now := c.store.EstimateNow(); now != 0 {
		return now, nil
	}
	return c.store.Now(ctx)
}

// read returns the keys' values in one round trip, and their Redis expiries if the
// format has none of its own. room spares a single hit an allocation.
func (c *Cache[K, V]) read(ctx context.Context, keys []string, room []casscript.Snapshot) []casscript.Snapshot {
	switch {
	case !c.format.HasExpiry():
		return c.store.Capture(ctx, keys)
	case len(keys) == 1:
		return append(room, snapshotOf(c.rdb.Get(ctx, keys[0]).Bytes()))
	case c.cluster:
		return c.store.CaptureValues(ctx, keys)
	default:
		return c.readTogether(ctx, keys)
	}
}

// readTogether is a bare MGET. CaptureValues would allocate for each key, and
// ask again about those that are absent.
func (c *Cache[K, V]) readTogether(ctx context.Context, keys []string) []casscript.Snapshot {
	args := append(make([]any, 0, 1+len(keys)), "mget")
	for i := range keys {
		args = append(args, &keys[i])
	}
	cmd := redis.NewStringSliceCmd(ctx, args...)
	_ = c.rdb.Process(ctx, cmd)
	values, err := cmd.Result()
	snaps := make([]casscript.Snapshot, len(keys))
	for i := range snaps {
		switch {
		case err != nil:
			snaps[i] = snapshotOf(nil, err)
		case values[i] == "": // or empty, or of another type; the miss looks closer
			snaps[i].ExpireAt = casscript.Absent
		default:
			snaps[i] = snapshotOf(unsafe.Slice(unsafe.StringData(values[i]), len(values[i])), nil)
		}
	}
	return snaps
}

func snapshotOf(value []byte, err error) casscript.Snapshot {
	switch {
	case err == nil:
		return casscript.Snapshot{Value: value, ExpireAt: casscript.Unread}
	case errors.Is(err, redis.Nil):
		return casscript.Snapshot{ExpireAt: casscript.Absent}
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return casscript.Snapshot{Err: casscript.ErrNotString}
	default:
		return casscript.Snapshot{Err: fmt.Errorf("read from Redis: %w", err)}
	}
}
