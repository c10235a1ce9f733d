package rebuild

import (
	"context"
	"errors"

	"github.com/preheatd/preheatd/casscript"
)

// Sighting is the state of one of the ids passed to [Job.Look].
type Sighting struct {
	Position int
	State    State
	Err      error // why it is foreign or unknown
}

// Look returns the states of keys, without touching Postgres. It leaves out a
// key for which known returns true. For those, and for any value in the
// format's own layout, it reads a few bytes, however large the value is.
func (j *Job) Look(ctx context.Context, ids []string, known func(position int, fingerprint uint32) bool) ([]Sighting, error) {
	now, err := j.engine.Store.Now(ctx)
	if err != nil {
		return nil, err
	}
	keys := j.List.KeyPattern.Keys(ids)
	if !j.Format.HasExpiry() {
		return j.lookAtExpiries(ctx, keys, known, now), nil
	}

	var sightings []Sighting
	var glanced []string // the keys of those sightings
	var unclear []int
	start, end := j.Format.ProbeRange()
	for i, window := range j.engine.Store.Windows(ctx, keys, start, end) {
		fingerprint := windowFingerprint(window)
		if (window.Err == nil || errors.Is(window.Err, casscript.ErrNotString)) && known(i, fingerprint) {
			continue
		}
		if expiry, ok := j.Format.ProbeExpiry(window.Bytes); ok && expiry != 0 {
			sightings = append(sightings, Sighting{Position: i, State: State{Expiry: expiry, Fingerprint: fingerprint}})
			glanced = append(glanced, keys[i])
		} else {
			unclear = append(unclear, i)
		}
	}
	for n, snap := range j.engine.Store.Expiries(ctx, glanced) {
		seen := sightings[n].State
		sightings[n].State, sightings[n].Err = j.stateFromExpiries(glanced[n], snap, seen.Expiry, now), snap.Err
		if snap.Present() {
			sightings[n].State.Fingerprint = seen.Fingerprint
		}
	}
	return j.lookAtValues(ctx, ids, unclear, sightings), nil
}

func (j *Job) lookAtExpiries(ctx context.Context, keys []string, known func(int, uint32) bool, now int64) (sightings []Sighting) {
	for i, snap := range j.engine.Store.Expiries(ctx, keys) {
		if snap.Err != nil || !known(i, j.fingerprint(snap)) {
			sightings = append(sightings, Sighting{Position: i, State: j.stateFromExpiries(keys[i], snap, 0, now), Err: snap.Err})
		}
	}
	return sightings
}

// stateFromExpiries is the state of a key that is taken to hold a row, if it is present.
func (j *Job) stateFromExpiries(key string, snap casscript.Snapshot, expiry, now int64) State {
	if snap.Err != nil {
		return State{Kind: KindUnknown}
	}
	state := State{Kind: KindAbsent, Due: now}
	if snap.Present() {
		state, _ = j.stateOf(key, snap, expiry, true, now)
	}
	state.Fingerprint = j.fingerprint(snap)
	return state
}

func (j *Job) lookAtValues(ctx context.Context, ids []string, positions []int, sightings []Sighting) []Sighting {
	var keys []captured
	for size := j.readSize(); len(positions) > 0; {
		part := make([]string, min(len(positions), size))
		for n := range part {
			part[n] = ids[positions[n]]
		}
		part = part[:j.affordable(ctx, part)]
		keys, _ = j.capture(ctx, part, keys[:0])
		for n := range keys {
			sightings = append(sightings, Sighting{Position: positions[n], State: keys[n].state, Err: keys[n].err})
		}
		positions, size = positions[len(part):], j.readSize()
	}
	return sightings
}
