package rebuild

import (
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

// Kind is what a key holds.
type Kind uint8

// The kinds of key.
const (
	KindUnknown     Kind = iota // not read, or unreadable for now
	KindAbsent                  // not in Redis
	KindStored                  // a row
	KindNoRow                   // the format's sign that there is no row, which for raw is an absent key
	KindProvisional             // a fill that has not settled
	KindForeign                 // not a value of the list's format
)

var kindNames = [...]string{"unknown", "absent", "stored", "no row", "provisional", "foreign"}

func (k Kind) String() string { return kindNames[k] }

// State is all that scheduling needs to know of a key. It follows from what
// Redis holds, so every process works out the same.
type State struct {
	Due    int64
	Expiry int64 // logical; 0 if unknown
	// Fingerprint changes when someone writes the key.
	Fingerprint uint32
	Kind        Kind
}

// captured is a key as one batch found it.
type captured struct {
	key   string
	snap  casscript.Snapshot
	value format.Value
	state State
	err   error // why the key is foreign or unknown
	// young marks a fill that a read beginning now is too early to settle.
	young bool
}

const notStringFingerprint = 1

var errOwnKey = errors.New("its key would be one of preheatd's own")

// classify fills in c from its key and snapshot.
func (j *Job) classify(c *captured, now int64) {
	c.err = c.snap.Err
	switch {
	case errors.Is(c.err, casscript.ErrNotString):
		c.state = foreignState(j.fingerprint(c.snap), now)
	case c.err != nil:
		c.state = State{Kind: KindUnknown}
	case !c.snap.Present():
		c.state = State{Kind: KindAbsent, Due: now, Fingerprint: j.fingerprint(c.snap)}
	default:
		if c.value, c.err = j.Format.Read(c.snap.Value); c.err != nil {
			c.err = fmt.Errorf("not a value of the list's format: %w", c.err)
			c.state = foreignState(j.fingerprint(c.snap), now)
			return
		}
		j.place(c, now)
	}
}

// place works out the state of a key whose value has been read.
func (j *Job) place(c *captured, now int64) {
	c.state, c.young = j.stateOf(c.key, c.snap, c.value.Expiry, c.value.Data != nil, now)
	c.state.Fingerprint = j.fingerprint(c.snap)
}

func foreignState(fingerprint uint32, now int64) State {
	return State{Kind: KindForeign, Due: now + lookAgainWithin.Milliseconds(), Fingerprint: fingerprint}
}

// stateOf places a recognised value in time. expiry is the one in its bytes, or 0.
func (j *Job) stateOf(key string, snap casscript.Snapshot, expiry int64, hasRow bool, now int64) (state State, young bool) {
	cycle := j.timing.cycle(hasRow)
	if settleAt, provisional := snap.SettleAt(now, j.timing.fillLife); provisional && j.timing.settles {
		state = State{Kind: KindProvisional, Expiry: snap.ExpireAt, Due: settleAt}
		if expiry != 0 {
			state.Expiry, state.Due = expiry, min(settleAt, expiry-cycle.lead)
		}
		return state, now < settleAt
	}

	hasTTL := snap.ExpireAt > 0 && !snap.Stamped()
	if expiry == 0 && hasTTL && (!j.Format.HasExpiry() || snap.Sealed()) {
		expiry = snap.ExpireAt
	}
	state = State{Kind: KindStored, Expiry: expiry, Due: now}
	if !hasRow {
		state.Kind = KindNoRow
	}
	const clockSkew = 10_000
	switch {
	case expiry == 0: // unknown, so due once
	case !hasRow && expiry > now+cycle.life+clockSkew: // trusted for longer than a missing row may be
	case hasTTL:
		state.Due = cycle.due(key, min(expiry, snap.ExpireAt))
	default:
		state.Due = cycle.due(key, expiry)
	}
	return state, false
}

// fingerprint is what a sweep would see of the key. It only ever saves a look:
// no write depends on it.
func (j *Job) fingerprint(snap casscript.Snapshot) uint32 {
	if !j.Format.HasExpiry() {
		return uint32(snap.ExpireAt)
	}
	window := snap.Value
	if start, end := j.Format.ProbeRange(); start < 0 {
		window = window[max(0, len(window)+int(start)):]
	} else if end >= 0 {
		window = window[:min(len(window), int(end)+1)]
	}
	return windowFingerprint(casscript.Window{Bytes: window, Err: snap.Err})
}

func windowFingerprint(window casscript.Window) uint32 {
	if window.Err != nil {
		return notStringFingerprint
	}
	return uint32(xxhash.Sum64(window.Bytes))
}

// writtenByUs reports whether a present, recognised value is a preheatd job's
// and not an application's. When in doubt it says yes, which costs the
// application's value its replacement by a row that was read after it.
func (j *Job) writtenByUs(c *captured, now int64) bool {
	if c.value.Expiry != 0 {
		return c.value.Writer != format.Application
	}
	return c.snap.Stamped() || c.state.Kind == KindProvisional ||
		c.snap.Sealed() && c.snap.ExpireAt <= now+j.timing.row.life+j.timing.row.drift()
}
