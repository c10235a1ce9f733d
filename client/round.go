package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
)

// round is one pass over a batch, for misses and rebuilds alike: lease, capture,
// load, swap. Between capture and load, its user picks the jobs to go on with.
type round[K ID, V any] struct {
	*Cache[K, V]
	lease  casscript.Lease
	jobs   []*job[K]
	readAt int64
	// When it ended, by this clock and by Redis's.
	ended   time.Time
	endedAt int64
	nested  *nested // nil unless the round runs for a loader, on that one's goroutine
}

// job is a task's part in one round.
type job[K ID] struct {
	*task[K]
	claim    casscript.Claim
	captured policy.Key
	entry    entry
	verdict  verdict
	redisErr error
	foreign  bool

	load, write bool
	mode        policy.Mode
	watched     bool

	data     []byte
	loadErr  error
	decision policy.Decision
	outcome  policy.Outcome
}

// leaseLife outlasts a load, so a lease needs no renewal.
func (c *Cache[K, V]) leaseLife() time.Duration { return c.config.LoadTimeout + time.Second }

func (c *Cache[K, V]) beginRound(batch []*task[K], n *nested) *round[K, V] {
	r := &round[K, V]{Cache: c, lease: c.store.NewLease(), nested: n}
	for _, t := range batch {
		r.jobs = append(r.jobs, &job[K]{task: t, mode: policy.Force})
	}
	jobs, keys := r.pick(func(j *job[K]) bool { return !j.withoutRedis })
	if len(jobs) == 0 {
		return r
	}
	claims := r.lease.Acquire(c.ctx, keys, c.leaseLife())
	snaps := c.store.Capture(c.ctx, keys)
	var clockErr error
	r.readAt, clockErr = c.now(c.ctx)
	for i, j := range jobs {
		j.claim, j.captured = claims[i], c.rules.Classify(j.key, snaps[i])
		if j.redisErr = cmp.Or(j.claim.Err, redisFailure(snaps[i]), clockErr); j.redisErr != nil || !snaps[i].Present() {
			continue
		}
		var err error
		if j.entry, err = c.open(snaps[i], r.readAt, new(V)); err != nil {
			r.leaveForeign(j, err)
		} else {
			j.verdict = c.judge(j.key, j.entry, r.readAt)
		}
	}
	r.reportRedisFailure(jobs)
	return r
}

func (r *round[K, V]) pick(chosen func(*job[K]) bool) (jobs []*job[K], keys []string) {
	for _, j := range r.jobs {
		if chosen(j) {
			jobs, keys = append(jobs, j), append(keys, j.key)
		}
	}
	return jobs, keys
}

// complete loads and writes the jobs that ask for it, and gives up every lease.
func (r *round[K, V]) complete(slots chan struct{}) {
	r.release(func(j *job[K]) bool { return !j.write })
	// A nested round could wait for the connection that its caller watches on.
	// A key that gets no place here is written by a later round, in the background.
	watched, keys := r.pick(func(j *job[K]) bool { return j.write && j.captured.NeedsWatch() && r.nested == nil })
	keys = keys[:min(len(keys), casscript.KeysPerWatch)]
	for _, j := range watched[:len(keys)] {
		j.watched = true
	}
	r.store.Watch(r.ctx, keys, func(watch *casscript.Watch) {
		r.loadJobs(slots)
		r.decide(watch != nil)
		// Set and Invalidate write a watched key, so its swap does not need the lease.
		r.swap(true, func(ctx context.Context, changes []casscript.Change) []casscript.Result {
			return watch.Swap(ctx, changes, r.lease.Swap)
		})
	})
	r.swap(false, r.lease.Swap) // once the watch's connection is free, as the pool may have no other
	r.remember()
	r.release(func(j *job[K]) bool { return j.write })
	r.ended, r.endedAt = time.Now(), r.store.EstimateNow()
}

func (r *round[K, V]) decide(watching bool) {
	now := r.store.EstimateNow()
	var values []byte
	for _, j := range r.jobs {
		if !j.write || j.loadErr != nil {
			continue
		}
		read := policy.Read{Data: j.data, Shape: r.codec.Shape, At: r.readAt, Watching: policy.WatchingOf(j.watched, watching)}
		j.decision = j.memory.Decide(&j.captured, j.mode, read, now, &values)
		switch j.outcome = j.decision.Outcome; j.outcome {
		case policy.Foreign:
			r.leaveForeign(j, j.decision.Err)
		case policy.Failed:
			r.report(fmt.Errorf("store %q: %w", j.key, j.decision.Err))
		}
	}
}

// swap applies the changes of the keys that the watch guards, or of the others.
func (r *round[K, V]) swap(watched bool, apply func(context.Context, []casscript.Change) []casscript.Result) {
	jobs, _ := r.pick(func(j *job[K]) bool {
		return j.decision.Writes() && watched == (j.decision.Change.Guard == casscript.Untouched)
	})
	changes := make([]casscript.Change, len(jobs))
	for i, j := range jobs {
		changes[i] = j.decision.Change
	}
	results := apply(r.ctx, changes)
	now := r.store.EstimateNow()
	for i, result := range results {
		j := jobs[i]
		j.outcome, j.redisErr = j.memory.Record(&j.captured, &j.decision, result, now), result.Err
		if result.Outcome == casscript.Refused {
			r.counters.refused.Add(1)
		}
		j.claim.Held = watched || result.Err != nil // the lease's own swap ends it
	}
	r.reportRedisFailure(jobs)
}

// remember keeps each read from loading again, where the key cannot show that it was just loaded.
func (r *round[K, V]) remember() {
	now := r.store.EstimateNow()
	var absent []string
	for _, j := range r.jobs {
		k := &j.captured
		switch {
		case !j.outcome.Refreshed():
		case !k.Stored.Present():
			absent, j.claim.Held = append(absent, j.key), false
		case !r.judge(j.key, r.entryOf(format.Value{Data: j.data, Expiry: k.Value.Expiry}, k.Stored, now), now).loads():
		case j.data == nil: // the application's own marker stays
			r.pauses.set(j.key, pause{until: time.Now().Add(r.config.NotFoundTTL), noRow: true})
		default: // what may be a fill keeps its short TTL until it is settled
			r.pauses.set(j.key, pause{until: time.Now().Add(policy.SettleAfter + restAfterRun)})
		}
	}
	// Nothing settles this note, so it lasts no longer than a fill stays unsettled.
	r.lease.ReleaseNoRow(r.ctx, absent, now+min(r.config.NotFoundTTL, policy.SettleAfter).Milliseconds())
}

// release outlives Close, so that a round that it cuts short leaves no lease.
func (r *round[K, V]) release(chosen func(*job[K]) bool) {
	if _, keys := r.pick(func(j *job[K]) bool { return j.claim.Held && chosen(j) }); len(keys) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), time.Second)
		defer cancel()
		r.lease.Release(ctx, keys)
	}
}

func (r *round[K, V]) leaveForeign(j *job[K], why error) {
	j.foreign = true
	r.counters.foreign.Add(1)
	r.report(fmt.Errorf("key %q holds a %w: %w", j.key, ErrForeign, why))
}

// reportRedisFailure reports one error for a batch, whose keys mostly fail alike.
func (r *round[K, V]) reportRedisFailure(jobs []*job[K]) {
	if i := slices.IndexFunc(jobs, func(j *job[K]) bool { return j.redisErr != nil }); i >= 0 {
		r.redisFailed(jobs[i].key, jobs[i].redisErr)
	}
}
