package client

import (
	"cmp"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/policy"
)

// restAfterShortening keeps a key's task in the pool, so that a hot key does not
// cost a script call for each read of its last seconds.
const restAfterShortening = time.Second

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
	for i, current := range c.store.Expiries(c.ctx, keys) {
		seen := tasks[i].seen
		if failure = cmp.Or(failure, current.Err); seen.ExpireAt == casscript.Unread {
			seen.ExpireAt, seen.Err = current.ExpireAt, current.Err
		}
		if change, wanted := policy.Shorten(keys[i], seen, Grace, c.store.EstimateNow()); wanted {
			changes = append(changes, change)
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
		c.shortenings.postpone(t, time.Now().Add(restAfterShortening))
	}
}
