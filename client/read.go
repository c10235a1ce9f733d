package client

import (
	"cmp"
	"context"
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// State says what a [Result] holds.
type State uint8

const (
	// Failed: there is no answer, and the call returned an error.
	Failed State = iota
	// Fresh: the value is within its TTL.
	Fresh
	// Stale: the value is past its TTL, and is being rebuilt.
	Stale
	// NotFound: the loader found no row.
	NotFound
)

func (s State) String() string {
	names := map[State]string{Fresh: "fresh", Stale: "stale", NotFound: "not found"}
	return cmp.Or(names[s], "failed")
}

// Result is the answer for one id. Its value is the caller's own copy.
type Result[V any] struct {
	Value V
	State State
	// Age is the time since the value was stored, or 0 if the key does not tell.
	// Unless the format has a creation time, it is reckoned from the expiry and TTL.
	Age time.Duration
}

// Found reports whether there is a value, fresh or stale.
func (r Result[V]) Found() bool { return r.State == Fresh || r.State == Stale }

func (r *Result[V]) describe(e entry, now int64) {
	switch {
	case e.data == nil:
		r.State = NotFound
	case now < e.expiry:
		r.State = Fresh
	default:
		r.State = Stale
	}
	if e.created > 0 {
		r.Age = time.Duration(max(0, now-e.created)) * time.Millisecond
	}
}

// Get returns the id's value, from Redis or else from the loader. A missing row
// is a [NotFound] result, not an error; nor is it an error if only Redis fails.
func (c *Cache[K, V]) Get(ctx context.Context, id K) (Result[V], error) {
	key, err := c.pattern.key(id)
	if err != nil {
		return Result[V]{}, err
	}
	results := make([]Result[V], 1)
	err = c.get(ctx, []K{id}, []string{key}, results)
	return results[0], err
}

// GetMany is [Cache.Get] for many ids in one round trip; misses are loaded in
// batches. It returns one result for each id, in order. With an error, the ids
// that have no answer are [Failed] and the others are good.
func (c *Cache[K, V]) GetMany(ctx context.Context, ids []K) ([]Result[V], error) {
	results := make([]Result[V], len(ids))
	keys, err := c.pattern.keys(ids)
	if err != nil || len(ids) == 0 {
		return results, err
	}
	return results, c.get(ctx, ids, keys, results)
}

func (c *Cache[K, V]) get(ctx context.Context, ids []K, keys []string, results []Result[V]) error {
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	var one [1]casscript.Snapshot
	snaps := c.read(ctx, keys, one[:0])
	now := c.store.EstimateNow()
	var clockErr, outage error
	if now == 0 && redisFailure(snaps[0]) == nil {
		now, clockErr = c.now(ctx)
	}

	var misses []miss[K, V]
	var hits uint64
	for i, snap := range snaps {
		m := miss[K, V]{request: request[K]{id: ids[i], key: keys[i]}, result: &results[i]}
		if err := redisFailure(snap); err != nil || clockErr != nil {
			m.withoutRedis, outage = true, cmp.Or(err, clockErr)
		} else if snap.Present() && now != 0 {
			served, fresh := c.serveStored(&m, snap, now)
			if fresh {
				hits++
			}
			if served {
				continue
			}
		}
		misses = append(misses, m)
	}
	c.counters.hits.Add(hits)
	if len(misses) == 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if outage != nil {
		c.redisFailed(c.config.KeyPattern, outage)
	}
	c.counters.misses.Add(uint64(len(misses)))
	return c.awaitMisses(ctx, misses, false)
}

// serveStored answers from a present key, if its value will do.
func (c *Cache[K, V]) serveStored(m *miss[K, V], snap casscript.Snapshot, now int64) (served, fresh bool) {
	e, err := c.open(snap, now, &m.result.Value)
	verdict := reload
	if err == nil {
		verdict = c.judge(m.key, e, now)
	}
	switch verdict {
	case serve:
	case serveAndRebuild:
		c.counters.staleHits.Add(1)
		if c.pauses.failure(m.key) == nil {
			c.offer(c.rebuilds, m.request, state{}, time.Time{})
		}
	case serveAndShorten:
		c.offer(c.shortenings, m.request, state{seen: snap}, time.Time{})
	case reloadEarly, reload:
		*m.result = Result[V]{}
		if verdict == reloadEarly {
			m.fallback = e
		}
		return false, false
	}
	m.result.describe(e, now)
	return true, verdict != serveAndRebuild
}
