package policy

// Due is when the key, as it was last observed or recorded, must be captured again.
func (m *Memory) Due(k *Key, now int64) int64 {
	waiting := m.reason == maybeFill || m.reason == standing
	switch {
	case m.kind == KindAbsent || k.probed() && (m.kind == KindForeign || m.kind == KindNoRow || m.suspectsFill(k, now)):
		return now
	case m.kind == KindForeign || m.kind == KindNoRow && m.has(confirmed) && !k.renewsMarker():
		return m.next
	case k.Expiry() == 0 && k.rules.ExpiryInValue() && !waiting && !m.has(confirmed):
		return now // readers take it for stale
	}
	due, c := m.next, k.cycle()
	switch expiry := k.Value.Expiry; {
	case expiry == 0:
	case waiting:
		due = min(due, c.lastCall(expiry))
	case m.reason == ownFill:
		due = min(due, expiry-c.lead)
	default:
		due = min(due, m.dueFor(k, expiry))
	}
	switch {
	case !k.Stored.HasTTL():
		return due
	case m.filling() || m.reason == standing:
		return min(due, c.lastCall(k.Stored.ExpireAt))
	}
	return min(due, m.dueFor(k, k.Stored.ExpireAt))
}

func (m *Memory) dueFor(k *Key, expiry int64) int64 {
	if m.has(moving) { // with the usual lead, it might be due at every sweep
		return expiry - min(settleAfter, k.cycle().lead)
	}
	return k.cycle().due(k.Name, expiry)
}

// Expiry is the one that the key is kept from reaching, or 0. An application's own marker may lapse.
func (m *Memory) Expiry(k *Key) int64 {
	if m.kind == KindForeign || m.kind == KindNoRow && !k.renewsMarker() {
		return 0
	}
	return k.Expiry()
}
