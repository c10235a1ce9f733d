package policy

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

// expiry is where a format keeps the moment at which a value stops being fresh.
type expiry interface {
	// of is that moment, or 0 if the key does not tell.
	of(k *Key) int64
	// redisTTL is what Redis is told, in milliseconds, for a value of that lifetime.
	redisTTL(life, backstop time.Duration) int64
	// fingerprint covers the place of the expiry, which a sweep can read cheaply.
	fingerprint(snap casscript.Snapshot) uint32
	// slid reports whether two fingerprints show that the Redis expiry was set anew.
	slid(before, after uint32) bool
}

func expiryOf(f *format.Format) expiry {
	if !f.HasExpiry() {
		return inRedis{}
	}
	start, end := f.ProbeRange()
	return inValue{start: int(start), end: int(end)}
}

// inValue has the GETRANGE bounds of the expiry.
type inValue struct{ start, end int }

func (inValue) of(k *Key) int64                          { return k.Value.Expiry }
func (inValue) redisTTL(_, backstop time.Duration) int64 { return backstop.Milliseconds() }

func (inValue) slid(_, _ uint32) bool { return false }

func (e inValue) fingerprint(snap casscript.Snapshot) uint32 {
	part := snap.Value
	switch {
	case snap.Err != nil:
		return 1 // another type, which is not the same as an absent key
	case e.start < 0:
		part = part[max(0, len(part)+e.start):]
	default:
		part = part[:min(len(part), e.end+1)]
	}
	return uint32(xxhash.Sum64(part))
}

type inRedis struct{}

func (inRedis) redisTTL(life, _ time.Duration) int64       { return life.Milliseconds() }
func (inRedis) fingerprint(snap casscript.Snapshot) uint32 { return uint32(snap.ExpireAt) }

func (inRedis) slid(before, after uint32) bool {
	const byAMigration = 250 // which adds the time that the key was on its way
	return after-before > byAMigration
}

func (inRedis) of(k *Key) int64 {
	if k.Stored.HasTTL() {
		return k.Stored.ExpireAt
	}
	return 0
}
