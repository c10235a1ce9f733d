package policy

import "github.com/preheatd/preheatd/internal/format"

// Observe takes in a key as it has just been captured or probed.
func (m *Memory) Observe(k *Key, now int64) {
	if k.Kind == KindUnknown {
		return
	}
	if m.next == 0 {
		m.next = now // nothing bounds the age of a value without an expiry
		if k.Expiry() != 0 {
			m.next = k.rules.row.phaseAfter(k.Name, now)
		}
	}
	if fingerprint := k.rules.Fingerprint(k.Stored); fingerprint != m.fingerprint {
		if m.kind != KindUnknown && k.rules.expiry.slid(m.fingerprint, fingerprint) {
			m.facts |= slid
		}
		m.fingerprint = fingerprint
		m.noteWrite(k, now)
	}
	switch {
	case k.probed():
		if m.kind <= KindAbsent {
			m.kind = k.Kind
		}
		return
	case k.Kind == KindAbsent && m.kind == KindNoRow && m.has(marker):
	case k.digest != m.digest:
		m.facts &^= ofTheData
		if m.digest != 0 || m.kind == KindAbsent {
			m.facts |= changed
		}
		m.kind = k.Kind
		m.noteData(k)
		if k.Kind == KindNoRow && m.reason == phase {
			m.next = min(m.next, k.rules.noRow.phaseAfter(k.Name, now))
		}
	case m.kind != KindForeign && m.kind != KindNoRow || k.Kind == KindForeign: // only a load can show those two
		m.kind = k.Kind
	}
	if k.Kind == KindForeign {
		m.foreign(k, now)
	} else if m.kind != KindForeign {
		m.noteFill(k, now)
	}
}

func (m *Memory) noteData(k *Key) {
	if m.digest, m.facts = k.digest, m.facts&^(number|marker); k.HoldsNumber() {
		m.facts |= number
	}
}

func (m *Memory) noteWrite(k *Key, now int64) {
	if m.kind == KindUnknown {
		return
	}
	m.facts |= touched
	// Someone else's fill shows a delete too. A key whose refresh was overdue may merely have expired.
	// A fill that is only rewritten keeps its hint, and its wait: a busy row would otherwise never settle.
	filled := k.LooksFilled(now) && (!m.filling() || k.hint(now) > m.next)
	if (k.Kind == KindAbsent || filled) && m.kind != KindAbsent && now < m.next+k.rules.row.lead {
		m.facts |= rereadSoon | rereadLater
	}
	// A value that has been written since a wait ran out long ago may be a younger fill.
	if filled || m.filling() && now > m.next+settleAfter && k.rules.ExpiryInValue() {
		m.endWait()
	}
}

// endWait is for a value that has replaced the one that was waited for. The read is still owed.
func (m *Memory) endWait() { m.reason, m.facts = phase, m.facts&^timed }

func (m *Memory) foreign(k *Key, now int64) {
	m.kind, m.reason, m.next = KindForeign, phase, now+k.rules.noRow.period()
}

// noteFill makes a fill wait from when it was first seen, since its expiry cannot be trusted to tell its age.
func (m *Memory) noteFill(k *Key, now int64) {
	switch {
	case k.Kind == KindAbsent:
		m.reason = phase
	case m.filling() && k.Value.Settled: // someone has finished it, or written over it
		m.endWait()
	case m.filling():
		m.next = max(m.next, k.hint(now))
	case m.suspectsFill(k, now):
		m.reason, m.next = maybeFill, max(now+settleAfter, k.hint(now))
		m.facts = m.facts&^(hurried|slid) | timed
	}
	if m.reason == ownFill || m.reason == maybeFill && k.LooksFilled(now) {
		m.kind = KindProvisional
	}
}

// suspectsFill is [Key.mayBeFill], unless the key's history explains its short life.
func (m *Memory) suspectsFill(k *Key, now int64) bool {
	switch {
	case !k.mayBeFill(now) || m.reason == counter || m.kind == KindNoRow && !k.renewsMarker():
		return false
	case k.Value.Writer == format.Preheatd:
		return true
	case m.has(confirmed) && !m.has(touched):
		return false
	case m.has(confirmed) || k.probed():
		return k.LooksFilled(now) || !m.has(moving) || k.rules.ExpiryInValue() // whose sweeps do not see it move
	}
	return m.reason != standing || !m.has(timed)
}
