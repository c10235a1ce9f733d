package hotkeys

import (
	"cmp"
	"iter"
)

// IDChange is a subscriber's ids, and what has become of those that it had.
type IDChange struct {
	IDs    *IDSet
	Before *IDSet // nil at first, and the same set as IDs if nothing has changed
	// Complete is false while ids may be missing, because ids_query has not worked as it now stands.
	Complete bool
}

// Positions yields each position in IDs, with that id's position in Before, or -1
// if it was added. It looks an id up only where the order breaks.
func (c IDChange) Positions() iter.Seq2[int, int] {
	return func(yield func(now, before int) bool) {
		next, unmatched := 0, 0
		if c.Before != nil {
			unmatched = c.Before.Len()
		}
		for now := range c.IDs.Len() {
			before := -1
			switch id := c.IDs.At(now); {
			case unmatched == 0:
			case next < c.Before.Len() && c.Before.At(next) == id:
				before = next
			default:
				before, _ = c.Before.Index(id)
			}
			if before >= 0 {
				next, unmatched = before+1, unmatched-1
			}
			if !yield(now, before) {
				return
			}
		}
	}
}

// Added yields the ids that are new, hottest first.
func (c IDChange) Added() iter.Seq[string] {
	return func(yield func(string) bool) {
		for now, before := range c.Positions() {
			if before < 0 && !yield(c.IDs.At(now)) {
				return
			}
		}
	}
}

// Removed yields the ids that are gone.
func (c IDChange) Removed() iter.Seq[string] {
	return IDChange{IDs: cmp.Or(c.Before, c.IDs), Before: c.IDs}.Added()
}
