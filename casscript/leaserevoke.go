package casscript

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// A writer revokes the lease first and changes the key second. The two need not
// be one step: whoever takes the lease in between reads the row that the writer
// has already committed. Apart, they also work in a slot that is half migrated.

// setOnce is never resent: a second copy could land on a newer value.
type setOnce struct{ *redis.StatusCmd }

func (setOnce) NoRetry() bool { return true }

// Put writes a key whatever it holds, and defeats the holder of its lease.
// expireAt is a time or NoExpiry.
func (s *Store) Put(ctx context.Context, key string, value []byte, expireAt int64) error {
	revokeErr := s.deleteEach(ctx, []string{LeaseKey(key)})
	args := append(command(4, "set"), key, value)
	if expireAt != NoExpiry {
		args = append(args, "pxat", expireAt)
	}
	pipe := s.rdb.Pipeline()
	_ = pipe.Process(ctx, setOnce{redis.NewStatusCmd(ctx, args...)})
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("write to Redis: %w", err)
	}
	return revokeErr
}

// Invalidate deletes keys whatever they hold, and defeats the holders of their leases.
func (s *Store) Invalidate(ctx context.Context, keys []string) error {
	leases := make([]string, len(keys))
	for i, key := range keys {
		leases[i] = LeaseKey(key)
	}
	revokeErr := s.deleteEach(ctx, leases)
	return errors.Join(revokeErr, s.deleteEach(ctx, keys))
}

func (s *Store) deleteEach(ctx context.Context, keys []string) error {
	pipe := s.rdb.Pipeline()
	for _, key := range keys {
		pipe.Del(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("delete from Redis: %w", err)
	}
	return nil
}
