package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
func (c *Cache[K, V]) awaitMisses(ctx context.Context, misses []miss[K, V], repeated bool) (first error) {
	var requests []request[K]
	misses = slices.DeleteFunc(misses, func(m miss[K, V]) (paused bool) {
		if err := c.pauses.failure(m.key); err != nil {
			first = cmp.Or(first, c.deliver(m, answer{err: err}))
			return true
		}
		requests = append(requests, m.request)
		return false
	})
	tickets := c.ask(ctx, requests)
	defer c.misses.leave(tickets)

	var late []miss[K, V]
	for i, t := range tickets {
		// A caller who joined a run under way may have begun after a write that the
		// run did not see. Any later task is new enough, and as a rule finds the value in Redis.
		if a := c.await(ctx, t.task); a.err == nil && !a.withoutRedis && t.runs == t.runsBefore && !repeated {
			late = append(late, misses[i])
		} else {
			first = cmp.Or(first, c.deliver(misses[i], a))
		}
	}
	if len(late) > 0 {
		return cmp.Or(first, c.awaitMisses(ctx, late, true))
	}
	return first
}

func (c *Cache[K, V]) ask(ctx context.Context, requests []request[K]) []ticket[K] {
	var s state
	if caller := callerOf(ctx); caller != nil && caller.cache.add(c.dependencies) {
		return c.askNested(&nested{ctx, caller}, requests)
	} else if deadline, ok := ctx.Deadline(); ok && caller != nil {
		s.waitUntil = deadline.Add(-time.Until(deadline) / 2)
	}
	return c.misses.join(requests, s)
}

func (c *Cache[K, V]) await(ctx context.Context, t *task[K]) answer {
	select {
	case <-t.done:
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	select {
	case <-t.done:
		return t.answer
	default:
		return answer{err: cmp.Or(ctx.Err(), ErrClosed)}
	}
}

func (c *Cache[K, V]) deliver(m miss[K, V], a answer) error {
	now := c.store.EstimateNow()
	if a.err != nil && now < m.fallback.expiry {
		a = answer{entry: m.fallback}
	}
	if err := cmp.Or(a.err, c.codec.decode(a.data, &m.result.Value)); err != nil {
		*m.result = Result[V]{}
		return fmt.Errorf("get %q: %w", m.key, err)
	}
	m.result.describe(a.entry, now)
	return nil
}

// answerMisses is one run of a batch of misses. n is nil unless they are nested.
func (c *Cache[K, V]) answerMisses(batch []*task[K], n *nested) {
	r := c.beginRound(batch, n)
	for _, j := range r.jobs {
		switch {
		case time.Since(j.created) > 2*c.leaseLife(): // a dead holder's lease, and a live one's load
			c.misses.finish(j.task, answer{err: errWaitedTooLong})
		case j.withoutRedis || j.redisErr != nil || j.foreign:
			j.load = true
		case j.captured.Stored.Present() && j.verdict < reloadEarly, j.claim.NoRow && j.entry.data == nil:
			c.misses.finish(j.task, answer{entry: j.entry})
		case j.claim.Held:
			j.load, j.write = true, true
			j.memory.Observe(&j.captured, r.readAt)
		case n != nil || !j.waitUntil.IsZero() && time.Now().After(j.waitUntil):
			j.load = true
		default: // a quarter of the wait so far, so that another's quick load is noticed quickly
			c.misses.postpone(j.task, time.Now().Add(min(time.Since(j.created)/4, restAfterRun)))
		}
	}
	r.complete(c.missSlots)
	for _, j := range r.jobs {
		if j.write {
			r.followUp(j)
		}
		if j.load {
			withoutRedis := j.withoutRedis || j.redisErr != nil
			c.misses.finish(j.task, answer{entry{data: j.data, expiry: never}, j.loadErr, withoutRedis})
		}
	}
	if n == nil && c.sourceDown() {
		time.Sleep(restAfterRun) // misses gather, or a loader that fails at once would be called for each few
	}
}
