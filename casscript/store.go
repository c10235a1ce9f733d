package casscript

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"
)

// Store reads and changes cached keys. Its client must read from masters.
type Store struct {
	rdb     redis.UniversalClient
	cluster bool
	clock   atomic.Pointer[clockReading]
	syncing atomic.Bool
	// watches leaves half of the connections to others, as a watch keeps its own during a load.
	watches *semaphore.Weighted
}

// New returns a store on a single server, a Sentinel master or a cluster.
func New(rdb redis.UniversalClient) *Store {
	_, cluster := rdb.(*redis.ClusterClient)
	watches := 1
	if single, ok := rdb.(*redis.Client); ok {
		watches = max(1, single.Options().PoolSize/2)
	}
	return &Store{rdb: rdb, cluster: cluster, watches: semaphore.NewWeighted(int64(watches))}
}

// keysPerCommand is how many keys one command may name. On a cluster,
// neighbouring keys lie in different slots, so each gets a command of its own
// in a pipeline per node; that also survives a slot that is half migrated.
func (s *Store) keysPerCommand() int {
	if s.cluster {
		return 1
	}
	return 1000 // well within the 8,000 values that Lua's unpack takes
}

type clockReading struct {
	redis time.Time
	local time.Time // only its monotonic part is used
}

const clockMaxAge = time.Second

// Now returns Redis's time. It asks Redis once a second and counts monotonic
// time in between, so the local wall clock plays no part. The result trails
// Redis by the reply's travel time, so it never overstates a fill's age.
func (s *Store) Now(ctx context.Context) (int64, error) {
	last := s.clock.Load()
	if last == nil {
		if err := s.syncClock(ctx); err != nil {
			return 0, fmt.Errorf("read the time from Redis: %w", err)
		}
	} else if time.Since(last.local) > clockMaxAge && s.syncing.CompareAndSwap(false, true) {
		_ = s.syncClock(ctx) // the last reading serves while one node is down
		s.syncing.Store(false)
	}
	return s.EstimateNow(), nil
}

// EstimateNow is Now without asking Redis. It is 0 until Now has succeeded.
func (s *Store) EstimateNow() int64 {
	last := s.clock.Load()
	if last == nil {
		return 0
	}
	return last.redis.Add(time.Since(last.local)).UnixMilli()
}

func (s *Store) syncClock(ctx context.Context) error {
	now, err := s.rdb.Time(ctx).Result()
	if err == nil {
		s.clock.Store(&clockReading{redis: now, local: time.Now()})
	}
	return err
}
