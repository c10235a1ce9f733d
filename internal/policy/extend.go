package policy

import (
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// leastExtension outlasts a few sweeps, however short the list's own TTLs are.
const leastExtension = 10_000

// Extension is how far [Memory.Extend] renews a TTL, in milliseconds.
func (r *Rules) Extension() int64 { return max(r.row.redisTTL, leastExtension) }

// MayExtend reports whether [Memory.Extend] is worth a capture.
func (m *Memory) MayExtend(r *Rules) bool {
	return m.has(number) || r.ExpiryInValue() && (m.kind == KindStored || m.kind == KindNoRow)
}

// Extend keeps the last good value of an observed key whose row cannot be read, up to maxStale past its expiry.
// That takes an expiry in the value, by which readers can tell that it is stale, or a counter, which is not.
// A fill is left to lapse: it may hold a row from before a delete.
func (m *Memory) Extend(k *Key, maxStale time.Duration, now int64) Decision {
	until := now + k.rules.Extension()
	switch {
	case k.Err != nil || !k.Stored.HasTTL():
	case m.reason == counter || m.has(number) && m.has(changed) && !m.has(confirmed):
		return keepAlive(k, casscript.SameExpiry, until)
	case k.Value.Expiry != 0 && !m.filling():
		return keepAlive(k, casscript.SameValueAndExpiry, min(until, m.Expiry(k)+maxStale.Milliseconds()))
	}
	return Decision{}
}

// Shorten returns the change that lets a key live for grace at most, whatever its format, unless it does already.
// A fill may be shortened too: its age counts from when it is first seen.
func Shorten(name string, snap casscript.Snapshot, grace time.Duration, now int64) (change casscript.Change, wanted bool) {
	wanted = snap.Err == nil && snap.Present() && (!snap.HasTTL() || snap.ExpireAt > now+grace.Milliseconds())
	return casscript.Change{Key: name, Action: casscript.Shorten, Guard: casscript.SameValueAndExpiry, Before: snap, Time: grace.Milliseconds()}, wanted
}
