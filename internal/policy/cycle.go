package policy

import (
	"time"

	"github.com/cespare/xxhash/v2"
)

// cycle spreads the refreshes of values of one lifetime over their period.
type cycle struct {
	life, redisTTL int64
	lead           int64 // a key comes due at least this long before its expiry
	patience       int64 // how much of the lead may be spent waiting for a commit
	grain          int64 // phases are multiples of it, so that keys come due in batches
	phases         int64
}

func newCycle(life, ahead time.Duration, slack int64) cycle {
	// The margin is time for a due key to be noticed, queued and loaded.
	margin := min(max(life/25, 100*time.Millisecond), 5*time.Second)
	c := cycle{life: life.Milliseconds(), grain: min(max(life/100, 10*time.Millisecond), time.Second).Milliseconds()}
	shortestPeriod := max(100, c.life/20)
	c.lead = max(0, min((ahead+margin).Milliseconds(), c.life-slack-shortestPeriod))
	c.patience = min(ahead.Milliseconds(), c.lead) * 3 / 4
	c.phases = max(c.life-slack-c.lead, shortestPeriod) / c.grain
	return c
}

func (c *cycle) period() int64 { return c.phases * c.grain }

// due is the last moment in the key's own phase that is still early enough. A
// refresh at that moment makes the next one due exactly a period later, so keys
// that were warmed together part once and stay apart.
func (c *cycle) due(key string, expiry int64) int64 {
	period := c.period()
	phase := int64(xxhash.Sum64String(key)%uint64(c.phases)) * c.grain
	latest := expiry - c.lead
	return latest - ((latest-phase)%period+period)%period
}

// phaseAfter is when a row that was read at that moment must be read again.
func (c *cycle) phaseAfter(key string, readAt int64) int64 { return c.due(key, readAt+c.life) }

// lastCall is the latest that a refresh may begin, for a key that is given all the time there is.
func (c *cycle) lastCall(expiry int64) int64 { return expiry - min(c.lead/2, 500) }

// after returns the expiry to ask for, where the expiry is all the version that
// a value has and is rounded down to step. Two writes within one step would look
// alike, and a job that captured the first could then overwrite the second.
func (c *cycle) after(previous, wanted, step int64) int64 {
	const longestDrift = 8000
	if next := previous + step; next > wanted && next <= wanted+min(c.life/10+1000, longestDrift) {
		return next
	}
	return wanted
}
