package rebuild

import (
	"context"
	"slices"
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// leastExtension outlasts a few sweeps, however short the list's own TTLs are.
const leastExtension = 10 * time.Second

// Extend keeps the last good values of ids that cannot be refreshed. It renews
// the Redis TTLs that are running out, up to maxStale past the logical expiry,
// which stays as it is. It returns how many it renewed.
//
// A format without a logical expiry is left alone: its readers could not tell
// that a value is stale. So is a fill, which may hold a row from before a delete.
func (j *Job) Extend(ctx context.Context, ids []string, maxStale time.Duration) (extended int) {
	if len(ids) == 0 || !j.Format.HasExpiry() {
		return 0
	}
	extension := max(j.timing.hardTTL, leastExtension.Milliseconds())
	if j.timing.hardTTL == casscript.NoExpiry {
		extension = time.Hour.Milliseconds() // for a key that the application gave a TTL
	}
	var runningOut []string
	soon := j.engine.Store.EstimateNow() + extension/2
	for i, snap := range j.engine.Store.Expiries(ctx, j.List.KeyPattern.Keys(ids)) {
		if snap.Err == nil && snap.ExpireAt > 0 && snap.ExpireAt < soon {
			runningOut = append(runningOut, ids[i])
		}
	}

	for part := range slices.Chunk(runningOut, j.readSize()) {
		keys, now := j.capture(ctx, part, nil)
		var changes []casscript.Change
		for i := range keys {
			c := &keys[i]
			until := casscript.Unmarked(min(now+extension, c.value.Expiry+maxStale.Milliseconds()))
			if (c.state.Kind == KindStored || c.state.Kind == KindNoRow) && c.snap.ExpireAt > 0 && until > c.snap.ExpireAt {
				changes = append(changes, casscript.ExpiryChange(c.key, c.snap, until))
			}
		}
		for _, swapped := range j.engine.Store.Swap(ctx, changes) {
			if swapped.Outcome == casscript.Applied {
				extended++
			}
		}
	}
	return extended
}
