package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

var (
	// ErrClosed is the error of a call that meets [Cache.Close].
	ErrClosed = errors.New("the cache is closed")
	// ErrForeign reaches [Config.OnError] for a key whose value is not in the
	// format, or does not decode. The key is left alone and the loader answers.
	ErrForeign = errors.New("foreign value")
)

// Cache reads values of type V by ids of type K. It is safe for concurrent use.
type Cache[K ID, V any] struct {
	config  Config
	rdb     redis.UniversalClient
	cluster bool
	store   *casscript.Store
	pattern keyPattern[K]
	format  *format.Format
	codec   codec[V]
	load    Loader[K, V]
	// keepPersistent: HardTTL was left to its default, so a key without a TTL gets none.
	keepPersistent bool

	misses, rebuilds, shortenings *pool[K]
	// A slot is held until the loader returns, so one that hangs still counts towards the cap.
	missSlots, rebuildSlots chan struct{}
	backoff                 *backoff
	counters                counters

	// ctx ends with Close. Shared work runs under it, and never under one caller's context.
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	loaders sync.WaitGroup
}

// New returns a cache on rdb, which stays the caller's to close. It does not
// contact Redis.
func New[K ID, V any](rdb redis.UniversalClient, load Loader[K, V], config Config) (*Cache[K, V], error) {
	if rdb == nil || load == nil {
		return nil, errors.New("a cache needs a Redis client and a loader")
	}
	if err := checkClient(rdb); err != nil {
		return nil, err
	}
	format, err := format.Parse(cmp.Or(config.Format, "envelope"), config.TimeZone)
	if err != nil {
		return nil, fmt.Errorf("invalid Format: %w", err)
	}
	if err := config.check(format); err != nil {
		return nil, err
	}
	c := &Cache[K, V]{
		config:         config.withDefaults(format),
		rdb:            rdb,
		store:          casscript.New(rdb),
		pattern:        parseKeyPattern[K](config.KeyPattern),
		format:         format,
		codec:          newCodec[V](format.Raw()),
		load:           load,
		keepPersistent: config.HardTTL == 0 && format.HasExpiry(),
	}
	_, c.cluster = rdb.(*redis.ClusterClient)
	c.start()
	return c, nil
}

// checkClient refuses what hides how keys are spread over servers, or reads from a replica.
func checkClient(rdb redis.UniversalClient) error {
	switch rdb := rdb.(type) {
	case *redis.Client:
		return nil
	case *redis.ClusterClient:
		if rdb.Options().ReadOnly {
			return errors.New("the Redis client reads from replicas, which may be behind; pass one without ReadOnly, RouteByLatency and RouteRandomly")
		}
		return nil
	default:
		return fmt.Errorf("a %T is not supported; pass a *redis.Client or a *redis.ClusterClient", rdb)
	}
}

func (c *Cache[K, V]) start() {
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.backoff = newBackoff(c.config.QueueSize)
	c.missSlots = make(chan struct{}, c.config.MaxLoads)
	c.rebuildSlots = make(chan struct{}, c.config.MaxRebuilds)
	c.misses = newPool(&c.workers, c.serveMisses, poolLimits{workers: c.config.MaxLoads, batch: c.config.BatchSize})
	background := poolLimits{workers: c.config.MaxRebuilds, batch: c.config.BatchSize, queue: c.config.QueueSize, gather: gatherFor}
	c.rebuilds = newPool(&c.workers, c.rebuild, background)
	c.shortenings = newPool(&c.workers, c.shorten, background)
	c.workers.Go(c.keepHouse)
}

// keepHouse does what would otherwise cost the readers time.
func (c *Cache[K, V]) keepHouse() {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			_, _ = c.store.Now(c.ctx) // follows Redis's clock; the reads report an outage
			c.backoff.prune()
		}
	}
}

// Close cancels the loads in flight and waits for the cache's goroutines. It
// fails if a loader ignores its context for longer than LoadTimeout.
func (c *Cache[K, V]) Close() error {
	c.cancel()
	c.misses.close()
	c.rebuilds.close()
	c.shortenings.close()
	c.workers.Wait()

	returned := make(chan struct{})
	go func() {
		c.loaders.Wait()
		close(returned)
	}()
	select {
	case <-returned:
		return nil
	case <-time.After(c.config.LoadTimeout):
		return errors.New("a loader ignores its context and is still running")
	}
}
