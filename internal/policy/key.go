package policy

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
	KindNoRow                   // a marker, or an absent key whose id is known to have no row
	KindProvisional             // a fill that has not settled
	KindForeign                 // not a value of the list's format
)

var kindNames = [...]string{"unknown", "absent", "stored", "no row", "provisional", "foreign"}

func (k Kind) String() string { return kindNames[k] }

// Key is a key as Redis showed it at one moment.
type Key struct {
	Name   string
	Stored casscript.Snapshot
	Value  format.Value
	Kind   Kind
	Err    error // why it is foreign or unknown

	rules  *Rules
	digest uint64 // of the data; 0 for an absent key
}

// Classify reads a captured key.
func (r *Rules) Classify(name string, snap casscript.Snapshot) Key {
	k := Key{Name: name, Stored: snap, Err: snap.Err, rules: r}
	switch {
	case errors.Is(k.Err, casscript.ErrNotString):
		k.Kind, k.digest = KindForeign, digestOf(nil)
	case k.Err != nil:
	case !snap.Present():
		k.Kind = KindAbsent
	default:
		if k.Value, k.Err = r.format.Read(snap.Value); k.Err != nil {
			k.Kind, k.Err = KindForeign, fmt.Errorf("not a value of the list's format: %w", k.Err)
			k.digest = digestOf(snap.Value)
		} else {
			k.Kind, k.digest = kindOf(k.Value.Data), digestOf(k.Value.Data)
		}
	}
	return k
}

// Probed is a key of which a sweep has read only the Redis expiry and, if the value
// holds an expiry, the bytes around that one. It is taken to hold a row.
func (r *Rules) Probed(name string, part casscript.Snapshot, expiry int64) Key {
	if part.Err != nil || !part.Present() {
		return r.Classify(name, casscript.Snapshot{ExpireAt: part.ExpireAt, Err: part.Err})
	}
	return Key{Name: name, Stored: part, Value: format.Value{Expiry: expiry}, Kind: KindStored, rules: r}
}

// Fingerprint is all that a sweep compares. It changes when someone writes the key's expiry.
func (r *Rules) Fingerprint(snap casscript.Snapshot) uint32 { return r.expiry.fingerprint(snap) }

func kindOf(data []byte) Kind {
	if data == nil {
		return KindNoRow
	}
	return KindStored
}

// digestOf is never 0.
func digestOf(data []byte) uint64 { return xxhash.Sum64(data) | 1 }

// probed reports whether the key is present, and its data has not been read.
func (k *Key) probed() bool { return k.Kind == KindStored && k.digest == 0 }

// Expiry is when the value stops being fresh, or 0 if the key does not tell.
func (k *Key) Expiry() int64 { return k.rules.expiry.of(k) }

// NeedsRedisExpiry reports whether a key that was captured without its Redis expiry must have it read.
// One that is no fill and is rewritten anyway can do without, which saves Redis a sixth of a refresh.
func (k *Key) NeedsRedisExpiry(mode Mode, now int64) bool {
	if k.Stored.ExpireAt != casscript.Unread || k.Stored.Err != nil {
		return false
	}
	return !k.Value.Settled || k.Value.Expiry == 0 || !mode.fences() && k.cycle().due(k.Name, k.Value.Expiry) > now
}

func (k *Key) cycle() *cycle { return k.rules.cycle(k.Kind != KindNoRow) }

// HoldsNumber reports whether the key holds a bare number, which Redis can count on.
func (k *Key) HoldsNumber() bool { return k.rules.format.HoldsNumber(k.Stored.Value) }

// canRepeat reports whether a writer could store the same bytes again.
func (k *Key) canRepeat() bool {
	return k.Stored.Present() && k.Value.Expiry == 0 && k.Value.Writer != format.Preheatd
}

// NeedsWatch reports whether only a WATCH can show that the key was written: neither its bytes nor its expiry would change.
func (k *Key) NeedsWatch() bool { return k.canRepeat() && k.Stored.ExpireAt == casscript.NoExpiry }

// shortLived reports whether the key has no longer to live than a fill.
func (k *Key) shortLived(now int64) bool {
	const clockSkew = 1000
	return k.Stored.HasTTL() && k.Stored.ExpireAt <= now+k.rules.fillLife+clockSkew
}

// hint returns when the key could be settled, if its Redis expiry is one that a fill is given, and otherwise 0.
// Any expiry can be such by chance, so a hint may only put a read off.
func (k *Key) hint(now int64) (settleAt int64) {
	if !k.shortLived(now) || k.Stored.ExpireAt%casscript.FillGrain != 0 {
		return 0
	}
	return k.Stored.ExpireAt + casscript.FillGrain - k.rules.fillLife + settleAfter
}

// LooksFilled reports whether the key has a fill's version or a fill's expiry.
func (k *Key) LooksFilled(now int64) bool {
	return k.Err == nil && k.Stored.Present() && k.rules.settles() && !k.Value.Settled &&
		(k.Value.Writer == format.Preheatd || k.hint(now) != 0)
}

// mayBeFill allows for a fill whose expiry has been moved. That matters only if a refresh would make it live longer.
func (k *Key) mayBeFill(now int64) bool {
	r := k.rules
	return k.LooksFilled(now) || k.Err == nil && !k.Value.Settled && k.shortLived(now) && (r.persistent || r.row.redisTTL > r.fillLife)
}

// renewsMarker reports whether the key holds a marker that preheatd may have written, and keeps fresh.
func (k *Key) renewsMarker() bool {
	return k.rules.marker && k.Kind == KindNoRow && k.Value.Writer != format.Application
}
