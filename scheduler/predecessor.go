package scheduler

import (
	"time"

	"github.com/preheatd/preheatd/hotkeys"
)

// predecessorKept is how long a replica that has lost a lock may still get it back with what it knew.
const predecessorKept = 30 * time.Second

// predecessor is a stopped runner of the same shard in this process. Without what it
// knew, an edit or a short stall would make all data someone else's, and drop the reads that are owed.
type predecessor struct {
	list    hotkeys.List
	table   *table
	stopped time.Time
}

// bequeath is for a runner that has stopped.
func (r *runner) bequeath() *predecessor {
	if r.table.ids == nil {
		return r.setup.predecessor
	}
	return &predecessor{list: r.started, table: r.table, stopped: time.Now()}
}

// passOn fills in a runner's first table. It reports whether that now has tasks that may be out of date.
func (p *predecessor) passOn(t *table, list hotkeys.List) (whole bool) {
	if p == nil || p.list.KeyPattern != list.KeyPattern || p.list.Format != list.Format {
		return false
	}
	whole = p.list.Definition() == list.Definition() && p.list.RefreshAhead == list.RefreshAhead
	for i, before := range t.ids.PositionsIn(p.table.ids) {
		if before >= 0 && whole {
			t.tasks[i] = p.table.tasks[before]
			t.tasks[i].Interrupted()
		} else if before >= 0 {
			t.tasks[i].Memory = p.table.tasks[before].Data()
		}
	}
	return whole
}
