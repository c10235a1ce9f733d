package client

import (
	"context"
	"fmt"
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// round is one pass over a batch, for misses and rebuilds alike: lease, capture,
// load, guarded write. Between capture and load, its user picks the jobs to go on with.
type round[K ID] struct {
	lease casscript.Lease
	jobs  []*job[K]
}

// job is a task's part in one round.
type job[K ID] struct {
	*task[K]
	claim    casscript.Claim
	before   casscript.Snapshot
	redisErr error
	foreign  bool
	stored   entry
	verdict  verdict
	// settleIn is how long a provisional key must still stay so.
	settleIn    time.Duration
	provisional bool

	write   bool // store what is loaded
	stamped bool
	data    []byte
	loadErr error
	written bool
	refused bool
}

// leaseLife outlasts a load, so a lease needs no renewal.
func (c *Cache[K, V]) leaseLife() time.Duration { return c.config.LoadTimeout + time.Second }

func (c *Cache[K, V]) beginRound(batch []*task[K]) round[K] {
	r := round[K]{lease: c.store.NewLease()}
	var jobs []*job[K]
	for _, t := range batch {
		j := &job[K]{task: t}
		r.jobs = append(r.jobs, j)
		if !t.withoutRedis {
			jobs = append(jobs, j)
		}
	}
	if len(jobs) == 0 {
		return r
	}
	keys := keysOf(jobs)
	claims := r.lease.Acquire(c.ctx, keys, c.leaseLife())
	snaps := c.store.Capture(c.ctx, keys)
	now, clockErr := c.now(c.ctx)
	for i, j := range jobs {
		j.claim, j.before = claims[i], snaps[i]
		switch {
		case j.claim.Err != nil:
			j.redisErr = j.claim.Err
		case unreadable(j.before):
			j.redisErr = j.before.Err
		case clockErr != nil:
			j.redisErr = clockErr
		case j.before.Present():
			c.inspect(j, now)
		}
	}
	c.reportRedisFailure(jobs)
	return r
}

func (c *Cache[K, V]) inspect(j *job[K], now int64) {
	var err error
	if j.stored, err = c.open(j.before, now, new(V)); err != nil {
		c.leaveForeign(j, err)
		return
	}
	j.verdict = c.judge(j.stored, now)
	j.settleIn, j.provisional = c.untilSettle(j.before, now)
}

func (c *Cache[K, V]) leaveForeign(j *job[K], why error) {
	j.foreign = true
	c.counters.foreign.Add(1)
	c.report(fmt.Errorf("key %q holds a %w: %w", j.key, ErrForeign, why))
}

// reportRedisFailure reports one error for a batch, whose keys mostly fail alike.
func (c *Cache[K, V]) reportRedisFailure(jobs []*job[K]) {
	for _, j := range jobs {
		if j.redisErr != nil {
			c.redisFailed(j.key, j.redisErr)
			return
		}
	}
}

// completeRound loads the given jobs, writes those that ask for it, and gives up every lease.
func (c *Cache[K, V]) completeRound(r round[K], toLoad []*job[K], slots chan struct{}) {
	c.stamp(toLoad)
	c.release(r, func(j *job[K]) bool { return !j.write })
	c.loadJobs(toLoad, slots)
	c.writeJobs(r, toLoad)
	c.unstamp(toLoad)
	c.release(r, func(j *job[K]) bool { return j.write && !j.written })
}

func (c *Cache[K, V]) release(r round[K], chosen func(*job[K]) bool) {
	var keys []string
	for _, j := range r.jobs {
		if j.claim.Held && chosen(j) {
			keys = append(keys, j.key)
		}
	}
	if len(keys) == 0 {
		return
	}
	ctx, cancel := c.cleanupContext()
	defer cancel()
	r.lease.Release(ctx, keys)
}

// cleanupContext outlives Close, so that a round that it cuts short leaves no lease or stamp.
func (c *Cache[K, V]) cleanupContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c.ctx), time.Second)
}

func keysOf[K ID](jobs []*job[K]) []string {
	keys := make([]string, len(jobs))
	for i, j := range jobs {
		keys[i] = j.key
	}
	return keys
}
