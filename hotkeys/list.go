// Package hotkeys is the registry in Postgres: the lists, their ids, and the
// history of commands run by hand.
package hotkeys

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// NoHardTTL is the HardTTL of a list whose keys get no Redis TTL. The table spells it '0'.
const NoHardTTL time.Duration = -1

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
// changes, every key is due.
func (l List) Definition() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %d %d %d",
		l.KeyPattern, l.Query, l.ValueColumn, l.Format, l.TimeZone, l.TTL, l.HardTTL, l.Revision))
	return fmt.Sprintf("%x", sum[:12])
}

// RunsLike reports whether work under way for l may go on for other.
func (l List) RunsLike(other List) bool {
	return l.Definition() == other.Definition() && l.RefreshAhead == other.RefreshAhead &&
		l.MaxKeysPerSecond == other.MaxKeysPerSecond && l.Shards == other.Shards
}

// Pattern is a Redis key in which one * stands for the id. Without a * it is a
// single key, whose id is the empty string.
type Pattern string

// Single reports whether the pattern is one key.
func (p Pattern) Single() bool { return !strings.Contains(string(p), "*") }

// Key returns the key of an id.
func (p Pattern) Key(id string) string { return p.Keys([]string{id})[0] }

// Keys returns the key of each id. They share one allocation.
func (p Pattern) Keys(ids []string) []string {
	prefix, suffix, _ := strings.Cut(string(p), "*")
	size := len(ids) * (len(prefix) + len(suffix))
	for _, id := range ids {
		size += len(id)
	}
	var all strings.Builder
	all.Grow(size)
	keys := make([]string, len(ids))
	for i, id := range ids {
		from := all.Len()
		all.WriteString(prefix)
		all.WriteString(id)
		all.WriteString(suffix)
		keys[i] = all.String()[from:]
	}
	return keys
}

// ID returns the id in key, if key fits the pattern.
func (p Pattern) ID(key string) (id string, fits bool) {
	prefix, suffix, hasID := strings.Cut(string(p), "*")
	if !hasID {
		return "", key == prefix
	}
	rest, hasPrefix := strings.CutPrefix(key, prefix)
	id, hasSuffix := strings.CutSuffix(rest, suffix)
	return id, hasPrefix && hasSuffix && id != ""
}
