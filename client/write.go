package client

import (
	"context"
	"fmt"
)

// Set stores value as the id's newest, and defeats any client's load in flight.
// Call it after the commit. Of two concurrent Sets the later to reach Redis
// wins, so writers that race on one row should use [Cache.Invalidate].
func (c *Cache[K, V]) Set(ctx context.Context, id K, value V) error {
	key, err := c.pattern.key(id)
	if err != nil {
		return err
	}
	if err := c.set(ctx, key, value); err != nil {
		return fmt.Errorf("set %q: %w", key, err)
	}
	return nil
}

func (c *Cache[K, V]) set(ctx context.Context, key string, value V) error {
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	data, err := c.codec.encode(value)
	if err != nil {
		return err
	}
	c.forget(key)
	now, err := c.now(ctx)
	if err != nil {
		return err
	}
	switch stored, expireAt, err := c.rules.Put(data, now); {
	case err != nil:
		return fmt.Errorf("the value does not fit the format: %w", err)
	case stored == nil:
		return c.store.Invalidate(ctx, []string{key})
	default:
		return c.store.Put(ctx, key, stored, expireAt)
	}
}

// Invalidate deletes the ids' keys, and defeats any client's load in flight.
// Call it after the commit.
func (c *Cache[K, V]) Invalidate(ctx context.Context, ids ...K) error {
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	keys, err := c.pattern.keys(ids)
	if err != nil {
		return err
	}
	for _, key := range keys {
		c.forget(key)
	}
	if err := c.store.Invalidate(ctx, keys); err != nil {
		return fmt.Errorf("invalidate %q: %w", c.config.KeyPattern, err)
	}
	return nil
}

// forget ends this process's plans for a key. It saves work; Redis decides the races.
func (c *Cache[K, V]) forget(key string) {
	c.misses.forget(key)
	c.rebuilds.forget(key)
	c.shortenings.forget(key)
	c.pauses.clear(key)
}
