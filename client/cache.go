package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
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
	rules   *policy.Rules

	misses, rebuilds, shortenings *pool[K]
	// A slot is held until the loader returns, so one that hangs still counts towards the cap.
	missSlots, rebuildSlots chan struct{}
	// One failed batch probes at a time, and each probe that fails takes from the limit.
	probeTurn    *semaphore.Weighted
	probeLimit   atomic.Pointer[rate.Limiter]
	pauses       pauses
	dependencies *dependencies
	counters     counters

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
	config = config.withDefaults()
	rules, err := policy.New(policy.Settings{
		Format: format, TTL: config.TTL, HardTTL: config.HardTTL, NoRow: string(config.NoRow), NoRowTTL: config.NotFoundTTL,
	})
	if err != nil {
		return nil, fmt.Errorf("invalid HardTTL or NoRow: %w", err)
	}
	c := &Cache[K, V]{
		config:  config,
		rdb:     rdb,
		store:   casscript.New(rdb),
		pattern: parseKeyPattern[K](config.KeyPattern),
		format:  format,
		codec:   newCodec[V](format.Raw()),
		load:    load,
		rules:   rules,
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
	c.pauses.limit, c.pauses.keys = c.config.QueueSize, map[string]pause{}
	c.dependencies, c.probeTurn = new(dependencies), semaphore.NewWeighted(1)
	c.probeLimit.Store(newProbeLimit())
	c.missSlots = make(chan struct{}, c.config.MaxLoads)
	c.rebuildSlots = make(chan struct{}, c.config.MaxRebuilds)
	c.misses = newPool[K](c.config.BatchSize, time.Millisecond)
	c.rebuilds, c.shortenings = newPool[K](c.config.BatchSize, gatherFor), newPool[K](c.config.BatchSize, gatherFor)
	for range c.config.MaxLoads {
		c.workers.Go(func() { c.misses.work(c.ctx, func(batch []*task[K]) { c.answerMisses(batch, nil) }) })
	}
	for range c.config.MaxRebuilds {
		c.workers.Go(func() { c.rebuilds.work(c.ctx, c.rebuild) })
		c.workers.Go(func() { c.shortenings.work(c.ctx, c.shorten) })
	}
	c.workers.Go(c.keepHouse)
}

// keepHouse does what would otherwise cost the readers time.
func (c *Cache[K, V]) keepHouse() {
	for ticks := time.Tick(10 * time.Second); ; {
		select {
		case <-c.ctx.Done():
			return
		case <-ticks:
			_, _ = c.store.Now(c.ctx) // follows Redis's clock; the reads report an outage
			c.pauses.prune()
		}
	}
}

// Close cancels the loads in flight and waits for the cache's goroutines. It
// fails if a loader ignores its context for longer than LoadTimeout.
func (c *Cache[K, V]) Close() error {
	c.cancel()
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
