// Package hotkeys is the registry in Postgres: the lists, their ids, and the
// history of commands run by hand.
package hotkeys

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/preheatd/preheatd/internal/format"
)

// NoHardTTL is the HardTTL of a list whose keys get no Redis TTL. The table spells it '0'.
const NoHardTTL = format.NoHardTTL

// What an id without a row leaves in Redis: the values of a list's NoRow.
const (
	NoRowMarker = "marker" // a value that says so
	NoRowAbsent = "absent" // no key
)

// List is a row of preheat.lists. A zero field stands for the column's default.
type List struct {
	Name             string
	KeyPattern       Pattern
	Query            string
	TTL              time.Duration
	IDsQuery         string
	ValueColumn      string
	Format           string
	TimeZone         string
	RefreshAhead     time.Duration
	HardTTL          time.Duration
	MaxKeysPerSecond int
	Follow           []string
	Paused           bool
	Shards           int
	NoRow            string

	// The registry keeps the rest.
	Revision    int64  // how many edits have changed what is stored
	IDCount     int    // ids in hot_keys
	IDsRevision string // changes whenever they do
}

// Ahead is how long before its logical expiry a key must have been refreshed.
func (l List) Ahead() time.Duration {
	if l.RefreshAhead > 0 {
		return l.RefreshAhead
	}
	return l.TTL / 5
}

// Definition identifies all that decides what the list stores. When it
// changes, every key is due. Releases that run side by side must agree on it,
// so what is hashed for a given row never changes.
func (l List) Definition() string {
	var texts, numbers, optional []byte
	for _, c := range Columns {
		switch field := c.inList(&l); {
		case c.defines && c.isInterval():
			numbers = fmt.Appendf(numbers, "%d ", field.Int())
		case c.defines:
			texts = fmt.Appendf(texts, "%q ", field.String())
		case c.definesIfSet && !field.IsZero():
			optional = fmt.Appendf(optional, " %s=%q", c.Name, c.text(l.Spec()))
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s%s%d%s", texts, numbers, l.Revision, optional))
	return fmt.Sprintf("%x", sum[:12])
}

// RunsLike reports whether work under way for l may go on for other.
func (l List) RunsLike(other List) bool {
	return l.Definition() == other.Definition() && l.RefreshAhead == other.RefreshAhead &&
		l.MaxKeysPerSecond == other.MaxKeysPerSecond && l.Shards == other.Shards
}
