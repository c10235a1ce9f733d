package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// miss is one id of one call that Redis could not answer.
type miss[K ID, V any] struct {
	request[K]
	result   *Result[V]
	fallback entry // an early value, for if the load fails; zero otherwise
}

// answer is what a task tells those who wait for it.
type answer struct {
	entry
	err error
	// withoutRedis: asking again would only mean loading again.
	withoutRedis bool
}

var errWaitedTooLong = errors.New("gave up waiting for other loads")

// awaitMisses fills in the results, and returns the first failure.
func (c *Cache[K, V]) awaitMisses(ctx context.Context, misses []miss[K, V]) error {
	answers, late := c.ask(ctx, misses)
	// A caller who joined a run under way may have begun after a write that the
	// run did not see. Any later task is new enough, and as a rule finds the value in Redis.
	if len(late) > 0 {
		again := make([]miss[K, V], len(late))
		for i, at := range late {
			again[i] = misses[at]
		}
		second, _ := c.ask(ctx, again)
		for i, at := range late {
			answers[at] = second[i]
		}
	}

	var first error
	for i, m := range misses {
		if err := c.deliver(m, answers[i]); err != nil && first == nil {
			first = fmt.Errorf("get %q: %w", m.key, err)
		}
	}
	return first
}

func (c *Cache[K, V]) ask(ctx context.Context, misses []miss[K, V]) (answers []answer, late []int) {
	answers = make([]answer, len(misses))
	var requests []request[K]
	var positions []int
	for i, m := range misses {
		if answers[i].err = c.backoff.check(m.key); answers[i].err == nil {
			requests, positions = append(requests, m.request), append(positions, i)
		}
	}
	tickets := c.misses.join(requests)
	defer c.misses.leave(tickets)
	for i, t := range tickets {
		at := positions[i]
		select {
		case <-t.done:
		case <-ctx.Done():
		}
		select {
		case <-t.done:
			answers[at] = t.answer
			if t.runs == t.runsBefore && t.answer.err == nil && !t.answer.withoutRedis {
				late = append(late, at)
			}
		default:
			answers[at].err = ctx.Err()
		}
	}
	return answers, late
}

func (c *Cache[K, V]) deliver(m miss[K, V], a answer) error {
	now := c.store.EstimateNow()
	if a.err != nil {
		if m.fallback.expiry <= now {
			return a.err
		}
		a.entry = m.fallback
	}
	if err := c.codec.decode(a.data, &m.result.Value); err != nil {
		*m.result = Result[V]{}
		return err
	}
	m.result.describe(a.entry, now)
	return nil
}

// serveMisses is one run of a batch of misses.
func (c *Cache[K, V]) serveMisses(batch []*task[K]) {
	// Long enough to outlast a dead holder's lease and a live one's load.
	patience := 2 * c.leaseLife()
	var live []*task[K]
	for _, t := range batch {
		if time.Since(t.created) > patience {
			c.misses.finish(t, answer{err: errWaitedTooLong})
		} else {
			live = append(live, t)
		}
	}

	r := c.beginRound(live)
	var toLoad []*job[K]
	for _, j := range r.jobs {
		switch {
		case j.withoutRedis || j.redisErr != nil || j.foreign:
			toLoad = append(toLoad, j)
		case j.before.Present() && j.verdict != reload && j.verdict != reloadEarly:
			c.misses.finish(j.task, answer{entry: j.stored})
		case !j.before.Present() && j.claim.NoRow:
			c.misses.finish(j.task, answer{})
		case !j.claim.Held:
			c.misses.postpone(j.task, pollDelay(j.task))
		default:
			j.write = true
			toLoad = append(toLoad, j)
		}
	}
	c.completeRound(r, toLoad, c.missSlots)
	for _, j := range toLoad {
		c.misses.finish(j.task, answer{
			entry:        entry{data: j.data, expiry: never},
			err:          j.loadErr,
			withoutRedis: j.withoutRedis || j.redisErr != nil,
		})
	}
}

// pollDelay is how long a task leaves another holder to its work: a quarter of
// the wait so far, so that a quick load is noticed quickly.
func pollDelay[K ID](t *task[K]) time.Duration {
	return min(max(time.Since(t.created)/4, time.Millisecond), 100*time.Millisecond)
}
