package history

import (
	"fmt"
	"slices"
	"time"
)

// Who wrote a value, or moved an expiry.
const (
	byApp       = "app"
	byEarlyApp  = "early app" // before its commit
	byJob       = "job"       // a daemon or warm
	byClient    = "client"
	byReader    = "reader"
	byMigration = "migration"
)

// row is the data of every value. Its zero value stands for an absent key.
type row struct {
	ID      int    `json:"id"`
	Version int64  `json:"version"`
	By      string `json:"by"`
}

func (r row) present() bool { return r.By != "" }

func (r row) fromApp() bool { return r.By == byApp || r.By == byEarlyApp }

// keyState is what the checker knows of one key.
type keyState struct {
	list list
	row
	expiry time.Time // zero for none
	origin

	announced int64
	newest    int64    // of the versions that it has held
	awaited   []commit // oldest first
	movedAt   time.Time
	// outdatedAt is when the key last became outdated, and zero while it is not.
	outdatedAt time.Time
	restored   bool   // it has been outdated since a failover
	blamed     []rule // once for each is enough
	trail      []event
}

// origin is the last fill or application's write of a key, and what has come of it.
type origin struct {
	began      time.Time
	app        bool
	persistent bool // the application gave it no TTL, nor has a reader

	// given is the last expiry that came from a writer, and not from a move.
	given, givenAt time.Time
	longest        time.Time // the latest expiry that it has had
	moved          race      // how a reader or a migration last changed the expiry

	repeats  bool // the fill may have bytes that the key held while its expiry kept moving
	hidden   bool // others cannot tell that it is a fill
	orphaned bool // its filler may have died before it could settle it

	putBack int64 // the version of an early write that was replaced with an older one
}

// commit is one that the application has left to preheatd.
type commit struct {
	version int64
	at      time.Time
}

type event struct {
	at   time.Time
	text string
}

func (e event) String() string { return e.at.Format("15:04:05.000 ") + e.text }

// note keeps only the first and last of a run of like events, or sliding readers would crowd out all others.
func (k *keyState) note(at time.Time, text string) {
	const trailLength = 24
	if n := len(k.trail); n >= 2 && k.trail[n-1].text == text && k.trail[n-2].text == text {
		k.trail = k.trail[:n-1]
	}
	k.trail = append(k.trail[max(0, len(k.trail)-trailLength+1):], event{at, text})
}

func (k *keyState) outdated() bool { return k.present() && k.Version < k.announced }

// awaitsPhase reports whether a stated limit lets an older row stay until the key's next load.
func (k *keyState) awaitsPhase() bool { return k.hidden && k.orphaned || k.Version < k.putBack }

// begin starts over from a write that owes nothing to what the key held.
func (k *keyState) begin(at time.Time, value row, expiry time.Time) {
	k.origin = origin{
		began: at, app: value.fromApp(), persistent: value.fromApp() && expiry.IsZero(),
		given: expiry, givenAt: at, longest: expiry,
		repeats: value.Version <= k.newest && at.Sub(k.movedAt) < settleAfter+slack,
	}
	k.row, k.expiry = value, expiry
}

// renew applies the expiry that preheatd leaves on a key that was there. One that
// the key has had already, or a millisecond more, is not of preheatd's giving.
func (k *keyState) renew(at, expiry time.Time, rewritten bool) {
	const endingFill = 4 * time.Second // with less left, it may get a fill's life again
	if expiry.IsZero() || k.longest.IsZero() || expiry.Sub(k.longest) > time.Millisecond {
		k.given = expiry
		if rewritten || k.expiry.Sub(at) < endingFill {
			k.givenAt = at
		}
		// Where the expiry keeps moving, bytes alone are compared, so a swap can take this fill for the value before it.
		k.hidden = k.hidden || !k.list.versioned() && k.repeats
	}
	k.setExpiry(expiry)
}

// move applies an expiry from a reader or a migration.
func (k *keyState) move(at, expiry time.Time, by string) {
	far := expiry.Sub(at) > provisionalLife
	switch {
	case by == byMigration:
		k.moved = migratedFill
	case far:
		k.moved = fillSlidFar
	default:
		k.moved = fillSlidNear
	}
	k.movedAt = at
	k.hidden = k.hidden || far && !k.app && !k.list.versioned()
	k.persistent = k.persistent && expiry.IsZero()
	k.setExpiry(expiry)
}

func (k *keyState) setExpiry(expiry time.Time) {
	k.expiry = expiry
	if expiry.After(k.longest) {
		k.longest = expiry
	}
}

// madeToLast reports whether a writer gave the outdated value more than a fill's life.
func (k *keyState) madeToLast() bool {
	return k.given.IsZero() || min(k.given.Sub(k.outdatedAt), k.given.Sub(k.givenAt)) > provisionalLife
}

func (k *keyState) forgetArrivedCommits() {
	k.newest = max(k.newest, k.Version)
	k.awaited = slices.DeleteFunc(k.awaited, func(c commit) bool { return c.version <= k.Version })
}

func lifeOf(at, expiry time.Time, precision time.Duration) string {
	if expiry.IsZero() {
		return "without a TTL"
	}
	return fmt.Sprint("for ", expiry.Sub(at).Round(precision))
}
