package follow

import (
	"sync"
	"time"
)

const (
	firstReloadGap = 250 * time.Millisecond
	// The gap grows to a millisecond for each id of the list, within these bounds.
	smallListGap, largeListGap = 10 * time.Second, time.Minute
)

// reloadBackoff spaces each list's reloads ever further apart while their causes keep coming.
type reloadBackoff struct {
	mu   sync.Mutex
	last map[string]backoffState
}

type backoffState struct {
	next time.Time // the earliest time for another
	gap  time.Duration
}

func (b *reloadBackoff) next(list string) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last[list].next
}

func (b *reloadBackoff) record(list string, ids int, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last, longest := b.last[list], min(max(time.Duration(ids)*time.Millisecond, smallListGap), largeListGap)
	gap := min(2*last.gap, longest)
	if now.Sub(last.next) > longest {
		gap = firstReloadGap
	}
	b.last[list] = backoffState{next: now.Add(gap), gap: gap}
}
