package policy

import (
	"bytes"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

// Record takes in how the change of a decision ended, and returns the outcome. If it was applied, k becomes the key as it now is.
func (m *Memory) Record(k *Key, d *Decision, result casscript.Result, now int64) Outcome {
	switch {
	case result.Outcome == casscript.Rejected:
		return Failed
	case result.Outcome == casscript.Refused:
		if d.same {
			m.facts |= confirmed
		}
		if d.Outcome != Skipped && m.has(refused) {
			m.facts |= refusedTwice
		} else if d.Outcome != Skipped {
			m.facts |= refused
		}
		return Superseded
	case result.Outcome == casscript.Unknown && d.Change.Action != casscript.Fill && !d.doubtful:
		return Retry
	}
	// Without an answer, the read that the change would owe is owed. The next capture shows what is there.
	k.apply(d, result)
	if m.fingerprint = k.rules.Fingerprint(k.Stored); d.Change.Action == casscript.Delete && !m.has(confirmed) {
		m.facts |= marker
	} else {
		m.noteData(k)
	}
	if d.Outcome != Skipped {
		m.recordWrite(k, d, now)
	}
	if result.Outcome == casscript.Unknown {
		return Retry
	}
	return d.Outcome
}

func (m *Memory) recordWrite(k *Key, d *Decision, now int64) {
	if d.Change.Action == casscript.Fill && k.rules.settles() {
		m.reason, m.next = ownFill, max(now+settleAfter, k.hint(now))
		m.facts &^= touched | slid
	}
	rereads := m.facts & (rereadSoon | rereadLater)
	m.confirm(k, kindOf(d.data), d.readAt)
	if d.doubtful {
		m.Recheck(now)
		m.facts |= rereads // they follow it
	}
	m.noteFill(k, now)
}

func (k *Key) apply(d *Decision, result casscript.Result) {
	change := &d.Change
	switch {
	case change.Action == casscript.Delete:
		*k = k.rules.Classify(k.Name, casscript.Snapshot{ExpireAt: casscript.Absent})
		return
	case change.Action == casscript.Fill:
		k.Stored.ExpireAt = result.ExpireAt
	case !change.Renew && change.Time != casscript.KeepTTL, change.Renew && !k.Stored.Persistent() && change.Time > k.Stored.ExpireAt:
		k.Stored.ExpireAt = change.Time
	}
	if change.Action != casscript.Expire {
		if k.digest == 0 || !bytes.Equal(k.Value.Data, d.data) {
			k.digest = digestOf(d.data)
		}
		k.Stored.Value, k.Kind, k.Err = change.Value, kindOf(d.data), nil
		k.Value = format.Value{Data: d.data, Expiry: d.expiry}
	}
}

// confirm notes that the key holds what a read that began at readAt has found.
func (m *Memory) confirm(k *Key, kind Kind, readAt int64) {
	m.kind = kind
	m.facts = m.facts&^ofTheData | confirmed
	if m.young(readAt) && k.Stored.Present() {
		return
	}
	m.noteRead()
	next := k.rules.cycle(kind != KindNoRow).phaseAfter(k.Name, readAt)
	switch early := readAt < m.next; { // an early read does not stand in for the one that is owed
	case early && m.reason == recheck:
	case early && m.reason == phase:
		m.next = min(m.next, next)
	default:
		m.reason, m.next = phase, next
	}
	reread, at := rereadSoon, readAt+soon
	if !m.has(rereadSoon) {
		reread, at = rereadLater, readAt+later
	}
	if m.has(reread) && at <= m.next {
		m.next, m.facts = at, m.facts&^reread
	}
}

func (m *Memory) noteRead() {
	if m.facts &^= moving | slid; m.has(touched) {
		m.facts = m.facts&^touched | moving
	}
}
