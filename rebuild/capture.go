package rebuild

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/preheatd/preheatd/casscript"
)

// capture appends what Redis holds for each id. now is from before any later load.
func (j *Job) capture(ctx context.Context, ids []string, into []captured) (keys []captured, now int64) {
	return j.captureWith(ctx, j.engine.Store.Capture, ids, into)
}

// captureFor is capture for a refresh. It leaves out the Redis expiry of a key
// that is to be rewritten anyway, if its value shows that it is no fill.
func (j *Job) captureFor(ctx context.Context, asks []Ask, ids []string, into []captured) (keys []captured, now int64) {
	if !j.Format.HasExpiry() {
		return j.capture(ctx, ids, into)
	}
	keys, now = j.captureWith(ctx, j.engine.Store.CaptureValues, ids, into)
	var positions []int
	var names []string
	for i := range keys {
		c, mode := &keys[i], asks[i].Mode
		rewritten := mode == Always || mode == IfDue && c.state.Due <= now
		if c.snap.ExpireAt == casscript.Unread && c.snap.Err == nil && (!rewritten || !c.value.Settled) {
			positions, names = append(positions, i), append(names, c.key)
		}
	}
	if len(names) == 0 {
		return keys, now
	}
	expiries := j.engine.Store.Expiries(ctx, names)
	now = j.engine.Store.EstimateNow()
	for n, snap := range expiries {
		c := &keys[positions[n]]
		if snap.Err != nil || !snap.Present() {
			*c = captured{key: c.key, snap: snap}
			j.classify(c, now)
			continue
		}
		c.snap.ExpireAt = snap.ExpireAt
		if c.err == nil {
			j.place(c, now)
		}
	}
	return keys, now
}

func (j *Job) captureWith(ctx context.Context, read func(context.Context, []string) []casscript.Snapshot, ids []string, into []captured) (keys []captured, now int64) {
	names := j.List.KeyPattern.Keys(ids)
	keys = slices.Grow(into, len(ids))[:len(ids)]
	if _, err := j.engine.Store.Now(ctx); err != nil {
		for i := range keys {
			keys[i] = captured{key: names[i], err: err}
		}
		return keys, 0
	}
	snaps := read(ctx, names)
	now = j.engine.Store.EstimateNow()
	size, present := 0, 0
	for i, snap := range snaps {
		keys[i] = captured{key: names[i], snap: snap}
		if j.mayHitOwn && strings.HasPrefix(names[i], j.engine.Coord.Prefix()) {
			keys[i] = captured{key: names[i], err: errOwnKey}
			continue
		}
		j.classify(&keys[i], now)
		if len(snap.Value) > 0 {
			size, present = size+len(snap.Value), present+1
		}
	}
	j.noteSize(size, present)
	return keys, now
}

// outage returns the error of a capture in which Redis failed every key. With
// fewer, one cluster node is down, and work on the others goes on.
func outage(keys []captured) (err error) {
	for i := range keys {
		if err = keys[i].err; keys[i].state.Kind != KindUnknown || errors.Is(err, errOwnKey) {
			return nil
		}
	}
	return err
}
