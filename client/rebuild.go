package client

import (
	"time"

	"github.com/preheatd/preheatd/casscript"
)

const (
	// gatherFor is the most that background work waits for company.
	gatherFor = 20 * time.Millisecond
	// recheckAfter is the pause before another look at a key that someone else is working on.
	recheckAfter = 100 * time.Millisecond
)

func (c *Cache[K, V]) scheduleRebuild(r request[K]) {
	if c.backoff.check(r.key) == nil {
		c.countDrop(c.rebuilds.offer(r, casscript.Snapshot{}, 0))
	}
}

// scheduleSettle plans the second load of a fill. A daemon may get there first,
// and if nobody does, the fill lapses.
func (c *Cache[K, V]) scheduleSettle(r request[K], delay time.Duration) {
	r.settle = true
	c.countDrop(c.rebuilds.offer(r, casscript.Snapshot{}, delay))
}

func (c *Cache[K, V]) countDrop(accepted bool) {
	if !accepted {
		c.counters.drops.Add(1)
	}
}

// rebuild is one run of a batch of stale keys and fills.
func (c *Cache[K, V]) rebuild(batch []*task[K]) {
	r := c.beginRound(batch)
	var toLoad []*job[K]
	for _, j := range r.jobs {
		if j.needsRebuild() && j.settleIn == 0 && j.claim.Held {
			j.write = true
			toLoad = append(toLoad, j)
		}
	}
	c.completeRound(r, toLoad, c.rebuildSlots)

	for _, j := range r.jobs {
		if delay, again := c.nextRun(j); again && time.Since(j.created) < casscript.ProvisionalLife {
			c.rebuilds.postpone(j.task, delay)
		} else {
			c.rebuilds.finish(j.task, answer{})
		}
	}
}

// nextRun says whether a background task has more to do, and when.
func (c *Cache[K, V]) nextRun(j *job[K]) (delay time.Duration, again bool) {
	switch {
	case j.written:
		return 0, false
	case j.refused:
		return recheckAfter, j.settle
	case j.loadErr != nil:
		return c.backoff.remaining(j.key), j.settle
	case j.write || j.redisErr != nil:
		// Or each stale read would load again, for as long as Redis takes no writes.
		return backoffDelay(j.runs), true
	case j.settleIn > 0:
		return j.settleIn, true
	default:
		return recheckAfter, j.needsRebuild()
	}
}

// needsRebuild is false for an absent key: background work never undoes a delete.
func (j *job[K]) needsRebuild() bool {
	return j.provisional || j.verdict == serveAndRebuild || j.verdict == reload
}
