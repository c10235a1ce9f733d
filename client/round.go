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
	c.release(r, func(j *job[K]) bool { return !j.write })
	c.loadJobs(toLoad, slots)
	c.writeJobs(r, toLoad)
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
	// Also during Close: other processes would wait for the leases to lapse.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), time.Second)
	defer cancel()
	r.lease.Release(ctx, keys)
}

func (c *Cache[K, V]) writeJobs(r round[K], loaded []*job[K]) {
	now := c.store.EstimateNow()
	var jobs []*job[K]
	var changes []casscript.Change
	var noRow []string
	for _, j := range loaded {
		if !j.write || j.loadErr != nil {
			continue
		}
		if j.data == nil && !c.format.HasExpiry() && !j.before.Present() {
			noRow, j.written = append(noRow, j.key), true
		} else if change, ok := c.changeFor(j, now); ok {
			jobs, changes = append(jobs, j), append(changes, change)
		}
	}
	// Nothing settles this note, so it lasts no longer than a fill stays unsettled.
	r.lease.ReleaseNoRow(c.ctx, noRow, now+min(c.config.NotFoundTTL, casscript.SettleAfter).Milliseconds())

	for i, result := range r.lease.Swap(c.ctx, changes) {
		j := jobs[i]
		j.written, j.refused, j.redisErr = result.Outcome == casscript.Applied, result.Outcome == casscript.Refused, result.Err
		switch {
		case j.refused:
			c.counters.refused.Add(1)
		case changes[i].Action == casscript.Fill:
			c.scheduleSettle(j.request, casscript.SettleAfter+casscript.MarkSpan*time.Millisecond)
		case j.settleIn > 0:
			c.scheduleSettle(j.request, j.settleIn)
		}
	}
	c.reportRedisFailure(jobs)
}

func (c *Cache[K, V]) changeFor(j *job[K], now int64) (change casscript.Change, ok bool) {
	change = casscript.Change{Key: j.key, Action: casscript.Delete, Before: j.before, CompareExpiry: !c.format.HasExpiry()}
	if j.data == nil && !c.format.HasExpiry() {
		return change, true
	}
	var err error
	if change.Value, err = c.wrap(j.data, now); err != nil {
		c.report(fmt.Errorf("store %q: %w", j.key, err))
		return change, false
	}
	if !j.before.Present() {
		change.Action, change.Time = casscript.Fill, c.fillLife()
		return change, true
	}
	if err := c.format.Clash(j.before.Value, j.data); err != nil {
		c.leaveForeign(j, err)
		return change, false
	}
	change.Action, change.Time = casscript.Set, c.redisExpiry(j.data, now, j.before)
	if j.settleIn > 0 {
		// This load began too early to settle the fill, so the key keeps its mark.
		change.Time = j.before.ExpireAt
	}
	return change, true
}

func keysOf[K ID](jobs []*job[K]) []string {
	keys := make([]string, len(jobs))
	for i, j := range jobs {
		keys[i] = j.key
	}
	return keys
}
