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
		due = min(due, c.due(k.Name, expiry))
	}
	if k.Stored.HasTTL() {
		due = min(due, m.dueForTTL(k))
	}
	return due
}

func (m *Memory) dueForTTL(k *Key) int64 {
	switch c, end := k.cycle(), k.Stored.ExpireAt; {
	case m.filling() || m.reason == standing:
		return c.lastCall(end)
	case m.has(moving): // with the usual lead, it might be due at every sweep
		return end - min(settleAfter, c.lead)
	default:
		return c.due(k.Name, end)
	}
}

// Expiry is the one that the key is kept from reaching, or 0. An application's own marker may lapse.
func (m *Memory) Expiry(k *Key) int64 {
	if m.kind == KindForeign || m.kind == KindNoRow && !k.renewsMarker() {
		return 0
	}
	return k.Expiry()
}
