package rebuild

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format"
)

// lookAgainWithin is how long a missing row or a foreign value is taken for granted.
const lookAgainWithin = time.Minute

// timing is when a list's keys expire and come due, in milliseconds.
type timing struct {
	row, noRow cycle
	hardTTL    int64 // or casscript.NoExpiry
	fillLife   int64
	// settles is false when keys live too briefly for a fill to need settling.
	settles bool
}

func newTiming(list hotkeys.List, f *format.Format) timing {
	slack := f.Slack()
	if !f.HasExpiry() {
		slack = casscript.MarkSpan
	}
	noRowLife := min(list.TTL, lookAgainWithin)
	t := timing{
		row:   newCycle(list.TTL, list.Ahead(), slack),
		noRow: newCycle(noRowLife, time.Duration(float64(noRowLife)*float64(list.Ahead())/float64(list.TTL)), slack),
	}
	hardTTL := f.HardTTL(list.TTL, list.HardTTL)
	t.hardTTL, t.fillLife = hardTTL.Milliseconds(), casscript.FillLife(hardTTL)
	if hardTTL == format.NoHardTTL {
		t.hardTTL = casscript.NoExpiry
	}
	t.settles = t.fillLife > (casscript.SettleAfter + time.Second).Milliseconds()
	return t
}

func (t *timing) cycle(hasRow bool) cycle {
	if hasRow {
		return t.row
	}
	return t.noRow
}

// SettlePatience is how long a fill that could be settled may wait behind other
// work. Fills settle as fast as they were made, so this leaves room for a slowdown of three times.
func (j *Job) SettlePatience() int64 {
	return (j.timing.fillLife - casscript.SettleAfter.Milliseconds()) / 4
}

// cycle spreads the refreshes of values of one lifetime over their period.
type cycle struct {
	life   int64
	lead   int64 // a key comes due at least this long before its expiry
	grain  int64 // phases are multiples of it, so that keys come due in batches
	phases int64
}

func newCycle(life, ahead time.Duration, slack int64) cycle {
	// The margin is time for a due key to be noticed, queued and loaded.
	margin := min(max(life/25, 100*time.Millisecond), 5*time.Second)
	c := cycle{life: life.Milliseconds(), grain: min(max(life/100, 10*time.Millisecond), time.Second).Milliseconds()}
	shortestPeriod := max(100, c.life/20)
	c.lead = max(0, min((ahead+margin).Milliseconds(), c.life-slack-shortestPeriod))
	c.phases = max(c.life-slack-c.lead, shortestPeriod) / c.grain
	return c
}

// due is the last moment in the key's own phase that is still early enough. A
// refresh at that moment makes the next one due exactly a period later, so keys
// that were warmed together part once and stay apart.
func (c cycle) due(key string, expiry int64) int64 {
	period := c.phases * c.grain
	phase := int64(xxhash.Sum64String(key)%uint64(c.phases)) * c.grain
	latest := expiry - c.lead
	return latest - ((latest-phase)%period+period)%period
}
