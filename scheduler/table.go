package scheduler

import (
	"math"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/policy"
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

// unseen reports whether the key waits for a sweep's first probe.
func unseen(t *rebuild.Task) bool { return t.Due == never }

// table is what a runner remembers of its keys, and their queues. Tasks are in
// the order of the ids, so each queue starts with the hottest.
type table struct {
	ids    *hotkeys.IDSet
	tasks  []rebuild.Task
	places []place
	// queues may hold stale positions. One counts only while the key's place agrees.
	queues  [inFlight][]int32
	nextDue int64
	turn    bool // fills and refreshes alternate, so that neither starves
}

// newTable returns a table for the changed ids, with what old knows of them. added is how
// many are new; those start in that mode.
func newTable(ids *hotkeys.IDSet, old *table, mode policy.Mode) (t *table, added int) {
	t = &table{ids: ids, tasks: make([]rebuild.Task, ids.Len()), places: make([]place, ids.Len())}
	for i, before := range ids.PositionsIn(old.ids) {
		if before < 0 {
			t.tasks[i].Due, t.tasks[i].Mode = never, mode // until a sweep has seen it
			added++
			continue
		}
		if t.tasks[i] = old.tasks[before]; old.places[before] == inFlight { // its batch will find it here
			t.places[i] = inFlight
		}
	}
	return t, added
}

func (t *table) find(id string) (position int, found bool) {
	if len(t.tasks) == 0 {
		return 0, false
	}
	return t.ids.Index(id)
}

// file queues a key if its time has come, or moves it to the queue that now suits it.
func (t *table) file(i int, now int64) {
	if t.places[i] == inFlight {
		return
	}
	var want place
	switch task := &t.tasks[i]; {
	case task.Due > now:
		t.nextDue = min(t.nextDue, task.Due)
		if task.Mode != policy.IfDue && task.Failures() == 0 && !task.Lost() && !task.Pending() {
			want = toReload
		}
	case task.BatchLimit() > 0:
		want = toIsolate
	case task.Kind() == policy.KindProvisional:
		want = toSettle
	case task.Failures() > 1:
		want = toRetry
	case task.Kind() == policy.KindAbsent || task.Kind() == policy.KindUnknown:
		want = toFill
	default:
		want = toRefresh
	}
	if want != t.places[i] && want != idle {
		if len(t.queues[want]) > 2*len(t.tasks) { // nothing takes from it, and keys come and go
			t.queues[want] = t.waiting(want)
		}
		t.queues[want] = append(t.queues[want], int32(i))
	}
	t.places[i] = want
}

// waiting returns the keys that are in a place, hottest first.
func (t *table) waiting(p place) (positions []int32) {
	for i, place := range t.places {
		if place == p {
			positions = append(positions, int32(i))
		}
	}
	return positions
}

// startOver follows an outage, or begins a reload. The keys that had failed stop waiting,
// and since the queues have lost their order, the hottest go to the front again.
func (t *table) startOver(now int64, reload bool) {
	for i := range t.tasks {
		if t.tasks[i].Resume(now, reload); reload {
			t.tasks[i].Mode = policy.Reload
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
	for i := range t.tasks {
		if task := &t.tasks[i]; task.Due <= now || task.Mode != policy.IfDue {
			t.file(i, now)
		} else if task.Due < t.nextDue {
			t.nextDue = task.Due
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
func (t *table) head(p place) *rebuild.Task {
	for ; len(t.queues[p]) > 0; t.queues[p] = t.queues[p][1:] {
		if i := t.queues[p][0]; t.places[i] == p {
			return &t.tasks[i]
		}
	}
	t.queues[p] = nil
	return nil
}

// take removes up to limit keys from a queue and marks them in flight.
func (t *table) take(p place, limit int, taken []int32) []int32 {
	for len(taken) < limit && t.head(p) != nil {
		i := t.queues[p][0]
		t.places[i], taken = inFlight, append(taken, i)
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
	if oldest := t.head(toSettle); oldest != nil && oldest.Due+patience <= now {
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

// summary is the state of a whole table.
type summary struct {
	coord.KeyCounts
	owed int // keys that still wait for a reload that can succeed
	// readUntil is the moment up to which every read that can succeed has been made, or 0 while a key is unseen.
	readUntil int64
	counting  bool // some key is known to hold a counter
}

func (t *table) summarize(now int64) summary {
	s := summary{readUntil: now}
	var kinds [policy.KindForeign + 1]int
	for i := range t.tasks {
		task := &t.tasks[i]
		kinds[task.Kind()]++
		if task.ExpiredBy(now) {
			s.Overdue++
		}
		if task.Failures() > 0 {
			s.Failing++
		}
		if task.Ahead() {
			s.Ahead++
		}
		if t.places[i] != idle {
			s.Backlog++
		}
		s.counting = s.counting || task.Counting()
		if !task.BadID() && task.BatchLimit() != 1 {
			s.readUntil = min(s.readUntil, task.ReadUntil())
			if task.Mode != policy.IfDue {
				s.owed++
			}
		}
	}
	s.Keys, s.Unchecked, s.Missing = len(t.tasks), kinds[policy.KindUnknown], kinds[policy.KindAbsent]
	s.NoRow, s.Provisional, s.Foreign = kinds[policy.KindNoRow], kinds[policy.KindProvisional], kinds[policy.KindForeign]
	return s
}
