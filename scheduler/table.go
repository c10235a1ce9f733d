package scheduler

import (
	"math"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

const never = math.MaxInt64

// place is where a key waits.
type place uint8

const (
	idle      place = iota
	toFill          // absent
	toRefresh       // due
	toSettle        // a fill that is old enough
	toReload        // not due, but of an outdated epoch
	toRetry         // has failed again and again, and must not hold up the others
	toIsolate       // was in a batch that timed out
	inFlight
)

// entry is what a runner remembers of one key, in 24 bytes.
type entry struct {
	due          int64
	expirySecond uint32 // the logical expiry, rounded up; 0 if unknown
	fingerprint  uint32
	kind         rebuild.Kind
	place        place
	mode         rebuild.Mode // other than IfDue while it is owed a reload
	failures     uint8        // in a row
	losses       uint8        // swaps in a row that were refused or went unanswered
	// badID marks a failure that is the id's or the row's own.
	badID bool
	// batchLimit is the size of its next batch while a slow id is hunted down, and 0 otherwise.
	batchLimit uint16
}

func (e *entry) learn(state rebuild.State) {
	e.due, e.fingerprint, e.kind = state.Due, state.Fingerprint, state.Kind
	e.expirySecond = uint32(min((state.Expiry+999)/1000, math.MaxUint32))
}

// expiredBy reports whether the key is certain to have reached its logical expiry at that time.
func (e *entry) expiredBy(at int64) bool {
	return e.expirySecond != 0 && int64(e.expirySecond)*1000 <= at
}

// unseen reports whether the key waits for a sweep's first look.
func (e *entry) unseen() bool { return e.due == never }

// table is a runner's cache of its keys, and their queues. Entries are in the
// order of the ids, so each queue starts with the hottest.
type table struct {
	ids     *hotkeys.IDSet
	entries []entry
	// queues may hold stale positions. One counts only while the entry's place agrees.
	queues  [inFlight][]int32
	nextDue int64
	turn    bool // fills and refreshes alternate, so that neither starves
}

// newTable returns a table for the changed ids, with what old knows of them. added is how
// many are new; those start in that mode.
func newTable(change hotkeys.IDChange, old *table, mode rebuild.Mode) (t *table, added int) {
	t = &table{ids: change.IDs, entries: make([]entry, change.IDs.Len())}
	for i, before := range change.Positions() {
		if before >= 0 {
			t.entries[i] = old.entries[before]
			if t.entries[i].place != inFlight { // its batch will find it here
				t.entries[i].place = idle
			}
		} else {
			t.entries[i].due, t.entries[i].mode = never, mode // until a sweep has seen it
			added++
		}
	}
	return t, added
}

func (t *table) find(id string) *entry {
	if len(t.entries) == 0 {
		return nil
	}
	if i, found := t.ids.Index(id); found {
		return &t.entries[i]
	}
	return nil
}

// file queues a key if its time has come, or moves it to the queue that now suits it.
func (t *table) file(i int, now int64) {
	e := &t.entries[i]
	if e.place == inFlight {
		return
	}
	var want place
	switch {
	case e.due > now:
		t.nextDue = min(t.nextDue, e.due)
		if e.mode != rebuild.IfDue && e.failures == 0 && e.losses == 0 {
			want = toReload
		}
	case e.batchLimit > 0:
		want = toIsolate
	case e.kind == rebuild.KindProvisional:
		want = toSettle
	case e.failures > 1:
		want = toRetry
	case e.kind == rebuild.KindAbsent || e.kind == rebuild.KindUnknown:
		want = toFill
	default:
		want = toRefresh
	}
	if want != e.place && want != idle {
		if len(t.queues[want]) > 2*len(t.entries) { // nothing takes from it, and keys come and go
			t.queues[want] = t.waiting(want)
		}
		t.queues[want] = append(t.queues[want], int32(i))
	}
	e.place = want
}

// waiting returns the keys that are in a place, hottest first.
func (t *table) waiting(p place) (positions []int32) {
	for i := range t.entries {
		if t.entries[i].place == p {
			positions = append(positions, int32(i))
		}
	}
	return positions
}

// startOver follows an outage. The keys that it cost stop waiting, and since
// the queues have lost their order, the hottest go to the front again.
func (t *table) startOver(now int64) {
	for i := range t.entries {
		if e := &t.entries[i]; e.failures > 0 && !e.badID && e.batchLimit == 0 && e.place != inFlight {
			e.due, e.failures = now, 1
		}
	}
	t.scan(now)
	for _, p := range []place{toFill, toRefresh, toReload} {
		t.queues[p] = t.waiting(p)
	}
}

// scan files every key that has come due.
func (t *table) scan(now int64) {
	t.nextDue = never
	for i := range t.entries {
		if e := &t.entries[i]; e.due <= now || e.mode != rebuild.IfDue {
			t.file(i, now)
		} else if e.due < t.nextDue {
			t.nextDue = e.due
		}
	}
}

// queued is about how many keys wait.
func (t *table) queued() (keys int) {
	for _, queue := range t.queues {
		keys += len(queue)
	}
	return keys
}

// head returns the first key in a queue, or nil.
func (t *table) head(p place) *entry {
	for ; len(t.queues[p]) > 0; t.queues[p] = t.queues[p][1:] {
		if e := &t.entries[t.queues[p][0]]; e.place == p {
			return e
		}
	}
	t.queues[p] = nil
	return nil
}

// take removes up to limit keys from a queue and marks them in flight.
func (t *table) take(p place, limit int, taken []int32) []int32 {
	for len(taken) < limit && t.head(p) != nil {
		i := t.queues[p][0]
		t.entries[i].place, taken = inFlight, append(taken, i)
	}
	return taken
}

// nextBatch picks the most pressing keys. Absent and due keys go before fills
// that could settle, until those have waited for patience. At most fills are absent ones.
func (t *table) nextBatch(limit, fills int, now, patience int64) []int32 {
	order := []place{toFill, toRefresh, toSettle, toReload, toRetry}
	t.turn = !t.turn
	if t.turn {
		order[0], order[1] = order[1], order[0]
	}
	var batch []int32
	if oldest := t.head(toSettle); oldest != nil && oldest.due+patience <= now {
		batch = t.take(toSettle, limit, batch)
	}
	for _, p := range order {
		if p == toFill {
			batch = t.take(p, len(batch)+min(fills, limit-len(batch)), batch)
		} else {
			batch = t.take(p, limit, batch)
		}
	}
	return batch
}

// keyCounts counts the keys. owed is how many still wait for a reload that can succeed.
func (t *table) keyCounts(now int64) (c coord.KeyCounts, owed int) {
	var kinds [rebuild.KindForeign + 1]int
	for i := range t.entries {
		e := &t.entries[i]
		kinds[e.kind]++
		if e.expiredBy(now) {
			c.Overdue++
		}
		if e.failures > 0 {
			c.Failing++
		}
		if e.place != idle {
			c.Backlog++
		}
		if e.mode != rebuild.IfDue && !e.badID {
			owed++
		}
	}
	c.Keys, c.Unchecked, c.Missing = len(t.entries), kinds[rebuild.KindUnknown], kinds[rebuild.KindAbsent]
	c.NoRow, c.Provisional, c.Foreign = kinds[rebuild.KindNoRow], kinds[rebuild.KindProvisional], kinds[rebuild.KindForeign]
	return c, owed
}
