package client

import (
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// restAfterShortening keeps a key's task in the pool, so that a hot key does not
// cost a script call for each read of its last seconds.
const restAfterShortening = time.Second

func (c *Cache[K, V]) scheduleShortening(r request[K], seen casscript.Snapshot) {
	c.countDrop(c.shortenings.offer(r, seen, 0))
}

// shorten gives each key that still holds what its reader saw a TTL of Grace at most.
func (c *Cache[K, V]) shorten(batch []*task[K]) {
	var tasks []*task[K]
	var keys []string
	for _, t := range batch {
		if t.runs > 1 {
			c.shortenings.finish(t, answer{})
		} else {
			tasks, keys = append(tasks, t), append(keys, t.key)
		}
	}

	var changes []casscript.Change
	var failure error
	now := c.store.EstimateNow()
	for i, snap := range c.store.Expiries(c.ctx, keys) {
		settleIn, _ := c.untilSettle(snap, now)
		switch {
		case snap.Err != nil:
			failure = snap.Err
		case settleIn > 0: // a new expiry would wipe the mark of a young fill
		case snap.ExpireAt > 0 && snap.ExpireAt <= now+Grace.Milliseconds():
		default:
			changes = append(changes, casscript.Change{
				Key: keys[i], Action: casscript.Shorten, Time: Grace.Milliseconds(),
				Before: tasks[i].seen, CompareExpiry: !c.format.HasExpiry(),
			})
		}
	}
	for _, result := range c.store.Swap(c.ctx, changes) {
		switch result.Outcome {
		case casscript.Applied:
			c.counters.shortened.Add(1)
		case casscript.Refused:
			c.counters.refused.Add(1)
		default:
			failure = result.Err
		}
	}
	if failure != nil {
		c.redisFailed(c.config.KeyPattern, failure)
	}
	for _, t := range tasks {
		t.seen = casscript.Snapshot{}
		c.shortenings.postpone(t, restAfterShortening)
	}
}
