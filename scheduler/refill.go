package scheduler

import (
	"math"
	"time"

	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

const (
	// refillPeriod is how often a whole shard may be filled while Redis evicts.
	refillPeriod = time.Minute
	// leastRefillRate, in keys a second, is no burden to any database.
	leastRefillRate = 10
	// refillSaving is how many seconds of the rate are saved up for a batch.
	refillSaving = 0.5
)

// refills rations the fills of a Redis that evicts. If a list does not fit, each
// fill evicts another of its keys, and that would go on as fast as Postgres can
// answer. The ration still covers one flush at full speed.
type refills struct {
	owed float64 // fills made lately, less those that time has paid off
	at   int64
}

// allowance is how many fills may start now, or else how long until some may.
func (f *refills) allowance(keys int, now int64) (fills int, wait time.Duration) {
	rate := max(float64(keys)/refillPeriod.Seconds(), leastRefillRate)
	batch := rate * refillSaving
	ration := float64(keys) + 2*batch
	// A settle that finds its key evicted fills it unasked, and so may overdraw.
	f.owed, f.at = max(0, min(f.owed, ration)-rate*float64(max(0, now-f.at))/1000), now
	left := ration - f.owed
	if left < batch {
		return 0, time.Duration(math.Ceil((batch-left)/rate*1000)) * time.Millisecond
	}
	return int(left), 0
}

// fillAllowance is [refills.allowance], if there is any need for it.
func (r *runner) fillAllowance() (fills int, wait time.Duration) {
	if !r.assignment.evicting {
		return math.MaxInt, 0
	}
	return r.dispatch.refills.allowance(len(r.table.tasks), r.now())
}

func (r *runner) countRefills(batch *rebuild.Batch, tasks []rebuild.Task) {
	if !r.assignment.evicting {
		return
	}
	for i, result := range batch.Results {
		if result.Outcome == policy.Filled || result.Outcome == policy.Missing && tasks[i].Kind() == policy.KindProvisional {
			r.dispatch.refills.owed++
		}
	}
}
