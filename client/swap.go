package client

import (
	"fmt"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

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
		j.written = c.noteSwap(j, result)
		switch {
		case j.refused:
		case changes[i].Action == casscript.Fill:
			c.scheduleSettle(j.request, casscript.SettleAfter+casscript.MarkSpan*time.Millisecond)
		case j.settleIn > 0:
			c.scheduleSettle(j.request, j.settleIn)
		}
	}
	c.reportRedisFailure(jobs)
}

func (c *Cache[K, V]) changeFor(j *job[K], now int64) (change casscript.Change, ok bool) {
	change = casscript.Change{Key: j.key, Action: casscript.Delete, Before: j.before, CompareExpiry: j.stored.repeatable}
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
	if err := c.format.Incompatible(j.before.Value, j.data, format.Shape{}); err != nil {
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

// noteSwap records why a change was not applied, and reports whether it was.
func (c *Cache[K, V]) noteSwap(j *job[K], result casscript.Result) (applied bool) {
	j.refused, j.redisErr = result.Outcome == casscript.Refused, result.Err
	if j.refused {
		c.counters.refused.Add(1)
	}
	return result.Outcome == casscript.Applied
}

// stamp gives a version to each key to be written that has none: repeatable
// bytes, and no TTL. A key that does not take its stamp is not written.
func (c *Cache[K, V]) stamp(toLoad []*job[K]) {
	var jobs []*job[K]
	var changes []casscript.Change
	for _, j := range toLoad {
		if j.write && j.stored.repeatable && j.before.ExpireAt == casscript.NoExpiry {
			jobs, changes = append(jobs, j), append(changes, casscript.ExpiryChange(j.key, j.before, casscript.NewStamp()))
		}
	}
	for i, result := range c.store.Swap(c.ctx, changes) {
		j := jobs[i]
		if c.noteSwap(j, result) {
			j.stamped, j.before.ExpireAt = true, changes[i].Time
		} else {
			j.write = false
		}
	}
	c.reportRedisFailure(jobs)
}

// unstamp takes the stamp off the keys that were not written after all.
func (c *Cache[K, V]) unstamp(loaded []*job[K]) {
	var changes []casscript.Change
	for _, j := range loaded {
		if j.stamped && !j.written {
			changes = append(changes, casscript.ExpiryChange(j.key, j.before, casscript.NoExpiry))
		}
	}
	if len(changes) > 0 {
		ctx, cancel := c.cleanupContext()
		defer cancel()
		c.store.Swap(ctx, changes) // a stamp that stays reads as no TTL
	}
}
