package policy

import (
	"bytes"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

// Watching says whether a key was under a WATCH when a load began.
type Watching uint8

// The answers.
const (
	NotWatched Watching = iota
	Watched
	WatchUnavailable
)

// WatchingOf is the answer for a key that did or did not ask for a WATCH, which was or was not had.
func WatchingOf(asked, had bool) Watching {
	switch {
	case !asked:
		return NotWatched
	case had:
		return Watched
	}
	return WatchUnavailable
}

// Read is one id's part of a load.
type Read struct {
	Data     []byte // nil if there is no row
	Shape    format.Shape
	At       int64 // after the capture, and before the load began
	Watching Watching
	Counters Counters
}

// Counters says which numbers that differ from their rows are taken for counters.
type Counters uint8

// The answers.
const (
	AnyNumber     Counters = iota // that this process has not found to be the row's
	ChangedNumber                 // one that it has seen others change: the list has long had no counter
	NoNumber
)

// Decision is what to do with a key whose row has been read.
type Decision struct {
	// Outcome holds if there is no change, or if it is applied.
	Outcome Outcome
	Err     error            // for Foreign and Failed
	Change  casscript.Change // none if its Key is empty

	readAt int64
	data   []byte // what Change stores
	expiry int64  // in those bytes
	same   bool   // the key held that data already
	// doubtful: the change may replace newer data, so the row is read again.
	doubtful bool
}

// Writes reports whether there is a change to swap in, and then to [Memory.Record].
func (d *Decision) Writes() bool { return d.Change.Key != "" }

// decider is one call of Decide.
type decider struct {
	*Memory
	key  *Key
	mode Mode
	read Read
	now  int64
}

// Decide weighs a key against its row. The bytes of a new value are appended to *values.
func (m *Memory) Decide(k *Key, mode Mode, read Read, now int64, values *[]byte) Decision {
	d := decider{m, k, mode, read, now}
	if err := d.incompatible(); err != nil {
		m.foreign(k, now)
		return Decision{Outcome: Foreign, Err: err}
	}
	switch {
	case read.Data == nil && (k.Kind == KindAbsent && !k.rules.marker || d.holdsApplicationsMarker()):
		m.reason = phase
		m.confirm(k, KindNoRow, read.At)
		return Decision{Outcome: Missing}
	case k.Kind == KindAbsent:
		return d.write(Decision{Outcome: Filled}, values)
	case k.Kind != KindForeign && d.holdsTheRow() && (read.Data != nil || k.rules.marker):
		return d.keep(values)
	case mode > Reload || k.Value.Writer == format.Preheatd:
		return d.replace(false, values)
	case !m.has(confirmed) && m.has(number) && (read.Counters == AnyNumber || read.Counters == ChangedNumber && m.has(changed)):
		return d.replaceCounter(values)
	case !m.has(confirmed):
		return d.replaceOthers(values)
	}
	return d.replace(m.reason != recheck && d.mayBeRewritten(), values)
}

// holdsTheRow compares preheatd's own values as bytes, which is far quicker: only others spell a row differently.
func (d decider) holdsTheRow() bool {
	if stored := d.key.Value; stored.Writer == format.Preheatd && d.read.Data != nil {
		return bytes.Equal(stored.Data, d.read.Data)
	}
	return d.read.Shape.Same(d.key.Value.Data, d.read.Data)
}

// mayBeRewritten reports whether data that looks old may have been written again, just ahead of a commit.
func (d decider) mayBeRewritten() bool { return d.has(touched) || d.key.NeedsWatch() }

// Compare is the outcome that a forced refresh would have, and whether the key agrees with the row already.
func (k *Key) Compare(read Read) (outcome Outcome, agrees bool, err error) {
	d := decider{Memory: new(Memory), key: k, read: read}
	switch err := d.incompatible(); {
	case err != nil:
		return Foreign, false, err
	case read.Data == nil:
		return Missing, k.Kind == KindAbsent || k.Kind == KindNoRow || d.holdsApplicationsMarker(), nil
	case k.Kind == KindAbsent:
		return Filled, false, nil
	case read.Shape.Same(k.Value.Data, read.Data):
		return Unchanged, true, nil
	}
	return Changed, false, nil
}

// incompatible spares data that is known to have come from the list's query, whatever it looks like.
func (d decider) incompatible() error {
	k := d.key
	if k.Kind == KindAbsent || k.rules.Overwrite || d.has(confirmed) && d.kind != KindNoRow || k.Value.Writer == format.Preheatd {
		return nil
	}
	if d.read.Data == nil && len(k.Stored.Value) <= longestMarker && d.holdsApplicationsMarker() {
		return nil
	}
	return k.rules.format.Incompatible(k.Stored.Value, d.read.Data, d.read.Shape)
}

// longestMarker allows for a word such as NONE, which would be foreign beside a row.
const longestMarker = 32

func (d decider) holdsApplicationsMarker() bool {
	k, f := d.key, d.key.rules.format
	wasRow := d.has(confirmed) && d.kind != KindNoRow // as an empty text can be
	lapsed := k.Value.Expiry != 0 && k.Value.Expiry <= d.now && k.Value.Writer != format.Application && !d.has(marker)
	isMarker := k.Kind == KindNoRow && !lapsed || k.Kind == KindStored && !wasRow && (d.has(marker) || f.IsMarker(k.Stored.Value, d.read.Shape))
	return isMarker && k.Value.Writer != format.Preheatd && !k.renewsMarker()
}

// keep is for a key that holds the row's data. It writes only what it takes to reach the next phase.
func (d decider) keep(values *[]byte) Decision {
	k, c := d.key, d.key.rules.cycle(d.read.Data != nil)
	decision := Decision{Outcome: Unchanged, same: true, data: k.Value.Data, readAt: d.read.At}
	if !d.has(confirmed) && d.mode == AfterLoss && k.Value.Writer != format.Preheatd {
		decision.Outcome = Superseded // someone was quicker
	}
	next := c.phaseAfter(k.Name, d.read.At)
	settling := d.filling() && !d.young(d.read.At)
	moved := d.has(refused) && k.canRepeat() // which refuses older reads as a write would
	switch {
	case moved && d.has(refusedTwice) && !d.filling() && !k.rules.ExpiryInValue(): // those who move its expiry keep it alive
	case decision.Outcome == Superseded && !d.filling():
	case d.mode.fences() && !moved, d.mode == AfterLoss && k.Value.Writer == format.Preheatd,
		k.rules.hardTTLChosen, k.Stored.Persistent() && k.Stored.ExpireAt != casscript.NoExpiry,
		settling && (d.reason == ownFill || k.Value.Writer == format.Preheatd),
		k.rules.ExpiryInValue() && c.due(k.Name, k.Value.Expiry) < next:
		return d.write(decision, values)
	case d.ttlEndsBefore(next) || settling && k.Stored.HasTTL():
		decision.Change = casscript.Change{Key: k.Name, Action: casscript.Expire, Before: k.Stored}
		return d.guarded(decision)
	}
	d.confirm(k, kindOf(d.read.Data), d.read.At)
	return d.withoutRow(decision)
}

func (d decider) ttlEndsBefore(next int64) bool {
	switch k := d.key; {
	case !k.Stored.HasTTL():
		return !k.Stored.Persistent() // it was not read
	case d.has(moving) && d.has(touched):
		return k.Stored.ExpireAt < d.now+2*settleAfter
	default:
		return k.cycle().due(k.Name, k.Stored.ExpireAt) < next
	}
}

// replaceCounter leaves a number that others have changed until it has stood for a whole period.
func (d decider) replaceCounter(values *[]byte) Decision {
	c := &d.key.rules.row
	if d.reason != counter || !d.has(timed) {
		d.reason, d.kind, d.next, d.facts = counter, KindStored, d.read.At+c.period(), d.facts|timed
	}
	if d.read.At >= d.next {
		return d.replace(d.mayBeRewritten(), values)
	}
	if d.noteRead(); d.has(changed) { // it has the only copy of its last increments, so it must outlive a takeover or an outage
		return keepAlive(d.key, casscript.SameExpiry, d.now+d.key.rules.backstop)
	}
	return keepAlive(d.key, casscript.SameExpiry, d.now+c.redisTTL)
}

// replaceOthers gives data that may have been written just before its commit the time to be committed.
func (d decider) replaceOthers(values *[]byte) Decision {
	k, c := d.key, d.key.cycle()
	if !d.has(timed) {
		until := d.read.At + settleAfter
		if limit := d.next + c.patience; limit < until && !d.filling() {
			until, d.facts = limit, d.facts|hurried
		}
		d.stand(until)
	}
	expiring := k.Value.Expiry != 0 && c.lastCall(k.Value.Expiry) <= d.now
	if d.read.At >= d.next || expiring {
		return d.replace(d.read.At < d.next || d.has(hurried) || d.mayBeRewritten(), values)
	}
	if k.NeedsWatch() {
		d.facts |= watch
	}
	if k.Stored.HasTTL() && k.Stored.ExpireAt > d.next+settleAfter {
		return Decision{}
	}
	return keepAlive(k, casscript.SameValue, d.now+k.rules.fillLife)
}

// keepAlive renews the TTL of a key that is waited for, if it has one.
func keepAlive(k *Key, guard casscript.Guard, until int64) Decision {
	if k.Stored.Persistent() || k.Stored.ExpireAt >= until {
		return Decision{}
	}
	return Decision{Change: casscript.Change{
		Key: k.Name, Action: casscript.Expire, Guard: guard, Renew: true, Before: k.Stored, Time: withoutHint(until),
	}}
}

func (d decider) replace(doubtful bool, values *[]byte) Decision {
	if d.key.NeedsWatch() && d.read.Watching == NotWatched && !d.has(refusedTwice) {
		d.facts |= watch
		return Decision{Outcome: Retry}
	}
	return d.write(Decision{Outcome: Changed, doubtful: doubtful}, values)
}
