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

// pace spaces each list's reloads ever further apart while their causes keep coming.
type pace struct {
	mu   sync.Mutex
	last map[string]pacedReload
}

type pacedReload struct {
	next time.Time // the earliest time for another
	gap  time.Duration
}

func (p *pace) next(list string) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last[list].next
}

func (p *pace) record(list string, ids int, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last, longest := p.last[list], min(max(time.Duration(ids)*time.Millisecond, smallListGap), largeListGap)
	gap := min(2*last.gap, longest)
	if now.Sub(last.next) > longest {
		gap = firstReloadGap
	}
	p.last[list] = pacedReload{next: now.Add(gap), gap: gap}
}
