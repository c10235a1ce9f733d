package casscript

import (
	"hash/crc32"
	"math/rand/v2"
	"time"
)

// What preheatd must know about a key, it writes into the key's Redis expiry.
// That needs no field in the value and no second key, changes in one step with
// the value, and is gone when an application writes the key.

const (
	// ProvisionalLife is the longest that a fill lives without being settled.
	ProvisionalLife = 30 * time.Second
	// SettleAfter is how long a fill stays provisional: the time that an
	// application has between deleting a key and committing.
	SettleAfter = 2 * time.Second
	// MarkSpan is the most by which a mark moves an expiry earlier, in
	// milliseconds. An expiry's remainder by it is 0 for a fill, and a checksum
	// of the value for an ordinary write.
	MarkSpan = 128
)

// FillLife is the life of a fill, in milliseconds, where keys have that Redis TTL,
// or none if it is not positive. All who fill a key must agree on it to tell a fill's age.
func FillLife(hardTTL time.Duration) int64 {
	if hardTTL <= 0 {
		return ProvisionalLife.Milliseconds()
	}
	return min(ProvisionalLife, hardTTL).Milliseconds()
}

// SettleAt reports whether the key holds a fill that was given life
// milliseconds, and from when a read may settle it. An application's key that
// has the mark by chance costs one early refresh.
func (s Snapshot) SettleAt(now, life int64) (at int64, provisional bool) {
	const clockSkew = 1000
	if s.ExpireAt <= 0 || s.ExpireAt%MarkSpan != 0 || s.ExpireAt > now+life+clockSkew {
		return 0, false
	}
	return s.ExpireAt + MarkSpan - life + SettleAfter.Milliseconds(), true
}

// Unmarked returns a time at or just before expireAt that does not mark a fill.
func Unmarked(expireAt int64) int64 {
	if expireAt%MarkSpan == 0 {
		return expireAt - 1
	}
	return expireAt
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal returns a time at or just before expireAt that shows value as preheatd's
// own write. It is for values that have no room for a version.
func Seal(value []byte, expireAt int64) int64 {
	remainder := 1 + int64(crc32.Checksum(value, castagnoli)%(MarkSpan-1))
	return expireAt - (expireAt-remainder)%MarkSpan
}

// Sealed reports whether the key's expiry came from [Seal], or looks so by chance.
func (s Snapshot) Sealed() bool {
	return s.ExpireAt > 0 && Seal(s.Value, s.ExpireAt) == s.ExpireAt
}

// stampEpoch is in the year 5138.
const stampEpoch = 100_000_000_000_000

// NewStamp returns a random expiry that is never reached. A key whose bytes can
// repeat and that has no TTL gets one before the database is read; otherwise
// nothing would show that it went from A to B and back.
func NewStamp() int64 { return stampEpoch + rand.Int64N(1<<40) }

// Stamped reports whether the key's expiry came from [NewStamp].
func (s Snapshot) Stamped() bool { return s.ExpireAt >= stampEpoch }

// Persistent reports whether the key was written without a TTL.
func (s Snapshot) Persistent() bool { return s.ExpireAt == NoExpiry || s.Stamped() }
