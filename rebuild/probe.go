package rebuild

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/policy"
)

// ProbeResult is news of one of the keys passed to [Job.Probe].
type ProbeResult struct {
	Position int
	Task     Task  // as it is now; the same as before if the key could not be read
	Err      error // why the key is foreign or could not be read
	Unread   bool
}

// Probe finds the keys that are not as their tasks remember them, without touching Postgres.
// For the others, and for any value in the format's own layout, it reads a few bytes, however large the value is.
func (j *Job) Probe(ctx context.Context, ids []string, tasks []Task) (results []ProbeResult, err error) {
	if _, err := j.store.Now(ctx); err != nil {
		return nil, err
	}
	found := func(i int, k *policy.Key, now int64) {
		t := tasks[i]
		j.observe(&t, k, now)
		t.schedule(k, now)
		if k.Kind != policy.KindUnknown && (t.setback != lost && t.setback != timedOut || t.Due > now) {
			t.setback, t.setbacks = none, 0
		}
		results = append(results, ProbeResult{Position: i, Task: t, Err: k.Err, Unread: k.Kind == policy.KindUnknown})
	}
	names := j.List.KeyPattern.Keys(ids)
	changed := func(i int, snap casscript.Snapshot) bool {
		return snap.Err != nil && !errors.Is(snap.Err, casscript.ErrNotString) || !tasks[i].Unchanged(j.Rules.Fingerprint(snap))
	}
	if j.Rules.ExpiryInValue() {
		j.probeValues(ctx, ids, names, changed, found)
		return results, nil
	}
	var counters []int // an increment leaves the expiry as it is
	for i, snap := range j.store.Expiries(ctx, names) {
		if tasks[i].Ahead() {
			counters = append(counters, i)
		} else if changed(i, snap) {
			k := j.Rules.Probed(names[i], snap, 0)
			found(i, &k, j.store.EstimateNow())
		}
	}
	j.eachKey(ctx, pick(ids, counters), func(n int, k *policy.Key, now int64) { found(counters[n], k, now) })
	return results, nil
}

func (j *Job) probeValues(ctx context.Context, ids, names []string, changed func(int, casscript.Snapshot) bool, found func(int, *policy.Key, int64)) {
	var shown, others []int // by whether the bytes show a row and its expiry
	var expiries []int64
	start, end := j.Rules.Format().ProbeRange()
	parts := j.store.Ranges(ctx, names, start, end)
	for i, part := range parts {
		if !changed(i, part) {
			continue
		}
		if expiry, ok := j.Rules.Format().ProbeExpiry(part.Value); ok {
			shown, expiries = append(shown, i), append(expiries, expiry)
		} else {
			others = append(others, i)
		}
	}
	snaps := j.store.Expiries(ctx, pick(names, shown))
	now := j.store.EstimateNow()
	for n, snap := range snaps {
		snap.Value = parts[shown[n]].Value
		k := j.Rules.Probed(names[shown[n]], snap, expiries[n])
		found(shown[n], &k, now)
	}
	j.eachKey(ctx, pick(ids, others), func(n int, k *policy.Key, now int64) { found(others[n], k, now) })
}

func pick(all []string, positions []int) []string {
	picked := make([]string, len(positions))
	for n, i := range positions {
		picked[n] = all[i]
	}
	return picked
}

// eachKey captures the ids' keys, a batch at a time.
func (j *Job) eachKey(ctx context.Context, ids []string, visit func(position int, k *policy.Key, now int64)) {
	for from := 0; from < len(ids); {
		names, snaps := j.Keys.Capture(ctx, ids[from:min(len(ids), from+j.Keys.readSize())], true)
		now := j.store.EstimateNow()
		for n, snap := range snaps {
			k := j.Rules.Classify(names[n], snap)
			visit(from+n, &k, now)
		}
		from += len(snaps)
	}
}

// Extend keeps the last good values of ids that cannot be refreshed, by renewing the Redis TTLs that are running out.
func (j *Job) Extend(ctx context.Context, ids []string, tasks []Task, maxStale time.Duration) {
	var runningOut []int
	soon := j.store.EstimateNow() + j.Rules.Extension()/2
	for i, snap := range j.store.Expiries(ctx, j.List.KeyPattern.Keys(ids)) {
		if snap.HasTTL() && snap.ExpireAt < soon {
			runningOut = append(runningOut, i)
		}
	}
	for part := range slices.Chunk(runningOut, j.Keys.readSize()) {
		var changes []casscript.Change
		j.eachKey(ctx, pick(ids, part), func(n int, k *policy.Key, now int64) {
			t := tasks[part[n]]
			j.observe(&t, k, now)
			if decision := t.Extend(k, maxStale, now); decision.Writes() {
				changes = append(changes, decision.Change)
			}
		})
		j.store.Swap(ctx, changes) // the next sweep tries again
	}
}
