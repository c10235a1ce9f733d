package client

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Stats are a cache's counters since [New]. Each id that is read counts as one
// of Hits, StaleHits and Misses.
type Stats struct {
	Hits        uint64 // answered from Redis within the TTL, missing rows included
	StaleHits   uint64 // answered from Redis past the TTL
	Misses      uint64 // had to wait for a load, here or in another process
	Drops       uint64 // background tasks that found the queue full
	Loads       uint64 // loader calls
	LoadErrors  uint64 // loads that failed, timed out or panicked
	Refused     uint64 // writes and shortenings that a newer change defeated
	Shortened   uint64 // TTLs that EarlyAsync shortened
	Foreign     uint64 // times a foreign value was left alone
	RedisErrors uint64 // reads and batches in which Redis failed
}

type counters struct {
	hits, staleHits, misses, drops, loads, loadErrors, refused, shortened, foreign, redisErrors atomic.Uint64
}

// Stats returns the counters. It is cheap enough to call on each scrape.
func (c *Cache[K, V]) Stats() Stats {
	n := &c.counters
	return Stats{
		Hits: n.hits.Load(), StaleHits: n.staleHits.Load(), Misses: n.misses.Load(), Drops: n.drops.Load(),
		Loads: n.loads.Load(), LoadErrors: n.loadErrors.Load(), Refused: n.refused.Load(),
		Shortened: n.shortened.Load(), Foreign: n.foreign.Load(), RedisErrors: n.redisErrors.Load(),
	}
}

func (c *Cache[K, V]) report(err error) {
	if c.ctx.Err() == nil { // what Close cancels has not failed
		c.config.OnError(err)
	}
}

func (c *Cache[K, V]) redisFailed(key string, err error) {
	c.counters.redisErrors.Add(1)
	c.report(fmt.Errorf("key %q: %w", key, err))
}

// logSometimes is the default OnError. An outage fails every read, and must not flood the log.
func logSometimes() func(error) {
	sometimes := rate.Sometimes{Interval: time.Second}
	return func(err error) { sometimes.Do(func() { slog.Warn("preheatd client", "error", err) }) }
}
