package policy

import "github.com/preheatd/preheatd/casscript"

// PendingUntil is when the read that is [Memory.Pending] may begin. A reader waits
// for that and not for [Memory.Due], since it keeps no key fresh that nobody reads.
func (m *Memory) PendingUntil() int64 { return m.next }

// FreshUntil is when a reader takes a row for expired, if its only expiry is its Redis TTL.
// A fill has a short TTL although it is new, so it gets the one that settling will give it.
func (r *Rules) FreshUntil(snap casscript.Snapshot, now int64) int64 {
	if k := (Key{Stored: snap, rules: r}); k.hint(now) != 0 {
		return snap.ExpireAt - r.fillLife + r.row.life
	}
	return snap.ExpireAt
}
