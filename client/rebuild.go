package client

import (
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/policy"
)

const (
	// gatherFor is the most that background work waits for company.
	gatherFor = 20 * time.Millisecond
	// restAfterRun is the pause before another look at a key that someone else is working on.
	restAfterRun = 100 * time.Millisecond
	// giveUpAfter ends the work on a key that is written all the time, or never loads.
	giveUpAfter = 2 * policy.FillLife
)

// rebuild is one run of a batch of stale keys, and of writes that owe a read.
func (c *Cache[K, V]) rebuild(batch []*task[K]) {
	r := c.beginRound(batch, nil)
	for _, j := range r.jobs {
		if j.redisErr != nil {
			continue
		}
		if j.foreign || !j.captured.Stored.Present() { // background work never undoes a delete
			j.memory = policy.Memory{}
			continue
		}
		j.memory.Observe(&j.captured, r.readAt)
		if !j.verdict.loads() {
			j.mode = policy.IfDue
		}
		if _, due := j.memory.Plan(&j.captured, j.mode, r.readAt); due && (j.verdict.loads() || j.memory.Pending()) {
			j.load, j.write, j.outcome = j.claim.Held, j.claim.Held, policy.Retry // until Decide knows better
		}
	}
	r.complete(c.rebuildSlots)

	for _, j := range r.jobs {
		if at, again := r.nextRun(j); again && time.Since(j.created) < giveUpAfter {
			c.rebuilds.postpone(j.task, at)
		} else {
			c.rebuilds.finish(j.task, answer{})
		}
	}
}

// nextRun says whether a job leaves more to do in the background, and when.
// It reads no clock, so that the jobs of a round stay in one batch.
func (r *round[K, V]) nextRun(j *job[K]) (at time.Time, again bool) {
	switch {
	case j.loadErr != nil:
		return r.pauses.last(j.key).until, j.memory.Pending()
	case j.redisErr != nil || j.outcome == policy.Failed || j.outcome == policy.Foreign:
		// Or each stale read would load again, for as long as nothing can be written.
		return r.ended.Add(backoff.After(j.runs)), true
	case j.outcome == policy.Superseded || j.outcome == policy.Retry:
		return r.ended.Add(restAfterRun), true
	}
	return r.ended.Add(time.Duration(j.memory.PendingUntil()-r.endedAt) * time.Millisecond), j.memory.Pending()
}

// followUp hands what a miss has left to do to the background. If that never gets to it, a fill lapses.
func (r *round[K, V]) followUp(j *job[K]) {
	// Only a present key can be written in the background; a fill that went unanswered counts as one.
	if at, again := r.nextRun(j); again && j.loadErr == nil && j.captured.Stored.Present() {
		filled := j.decision.Change.Action == casscript.Fill
		r.offer(r.rebuilds, j.request, state{memory: j.memory, ofMiss: true, ofFill: filled}, at)
	}
}

func (c *Cache[K, V]) offer(to *pool[K], r request[K], s state, at time.Time) {
	if !to.offer(r, s, at, c.config.QueueSize) {
		c.counters.drops.Add(1)
	}
}
