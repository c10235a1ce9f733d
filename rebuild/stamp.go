package rebuild

import (
	"context"
	"slices"
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// stamp gives a version to each wanted key that has none: bytes that can repeat,
// and no TTL. It returns their positions. A key that has changed meanwhile is no longer wanted.
func (j *Job) stamp(ctx context.Context, s *scratch, results []Result) (stamped []int) {
	var positions []int
	var changes []casscript.Change
	stamp := casscript.NewStamp()
	for _, i := range s.wanted {
		if c := &s.keys[i]; c.canRepeat() && c.snap.ExpireAt == casscript.NoExpiry {
			positions, changes = append(positions, i), append(changes, casscript.ExpiryChange(c.key, c.snap, stamp))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	for n, swapped := range j.engine.Store.Swap(ctx, changes) {
		if i := positions[n]; results[i].noteSwap(swapped) {
			s.keys[i].snap.ExpireAt, stamped = stamp, append(stamped, i)
		}
	}
	s.wanted = slices.DeleteFunc(s.wanted, func(i int) bool { return results[i].Outcome != Skipped })
	return stamped
}

// unstamp takes the stamp off the keys that were not written after all. One
// that stays is harmless: it is never reached, and reads as no TTL.
func (j *Job) unstamp(ctx context.Context, stamped []int, keys []captured, results []Result) {
	var changes []casscript.Change
	for _, i := range stamped {
		if !results[i].Outcome.Refreshed() {
			changes = append(changes, casscript.ExpiryChange(keys[i].key, keys[i].snap, casscript.NoExpiry))
		}
	}
	if len(changes) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		j.engine.Store.Swap(ctx, changes)
	}
}
