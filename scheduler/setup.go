package scheduler

import (
	"cmp"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// setupRetry is the wait after ids could not be read, or a check failed.
const setupRetry = 2 * time.Second

// setup is what a runner needs before it may write: ids, and a list that has passed its checks.
type setup struct {
	ids         *hotkeys.Subscription
	predecessor *predecessor // until the first ids are there
	busy        bool
	retryAt     time.Time
	// inherited is set once the last runner's progress has been read.
	inherited bool
	validated bool // for good: the list has found a row and was not refused
	cleared   bool // writes may go ahead
	complete  bool // no ids are missing because ids_query has yet to work
	checking  bool
	checked   bool // Postgres has accepted the query
}

func (r *runner) begin() {
	job, err := r.Engine.Job(r.started)
	r.note(definitionFault, err)
	r.job = job
	r.keepSetUp()
}

// keepSetUp reads the ids when they have changed, and repeats a check that failed.
func (r *runner) keepSetUp() {
	s, list := &r.setup, r.assignment.list
	if s.busy || time.Now().Before(s.retryAt) {
		return
	}
	if !s.inherited {
		r.inherit()
		return
	}
	if r.job == nil {
		return
	}
	r.checkQuery()
	if s.cleared && !s.ids.Stale(list) {
		return
	}
	s.busy = true
	validated := s.validated
	r.async(func() func() {
		ids, complete, idsErr := s.ids.Update(r.ctx, list)
		var refusal error
		if ids != nil && !validated {
			refusal = r.job.Validate(r.ctx, ids.Sample(rebuild.SampleSize))
		}
		return func() {
			s.busy = false
			if r.note(idsFault, idsErr); ids == nil || refusal != nil {
				s.retryAt = time.Now().Add(setupRetry)
			}
			if ids != nil {
				r.note(validationFault, refusal)
				s.cleared, s.complete = refusal == nil, complete
			}
			if ids != nil && ids != r.table.ids {
				r.adopt(ids)
			}
		}
	})
}

// inherit reads what the shard's last runner left.
func (r *runner) inherit() {
	r.setup.busy = true
	r.async(func() func() {
		progress, found, err := r.Engine.Coord.Progress(r.ctx, r.shard)
		reports, _ := r.Engine.Coord.Reports(r.ctx, []coord.Shard{r.shard})
		return func() {
			r.setup.busy = false
			if err != nil {
				r.note(sweepFault, err)
				return
			}
			if len(reports) > 0 {
				r.stats.continueFrom(reports[0])
				r.readUntil = reports[0].At
			}
			r.readUntil, r.lastCounter = cmp.Or(progress.ReadUntil, r.readUntil), r.now()-progress.WithoutCounters
			if r.job != nil {
				r.job.ReadUntil.Store(r.readUntil)
				r.tellOfCounters(r.now())
			}
			r.setup.inherited, r.setup.validated = true, progress.Validated == r.started.Definition()
			r.resumeEpoch(progress.Loaded, found)
			r.keepSetUp()
		}
	})
}

// checkQuery reports SQL that cannot work now, and not only when a key comes due.
func (r *runner) checkQuery() {
	s := &r.setup
	if s.checked || s.checking {
		return
	}
	s.checking = true
	r.async(func() func() {
		err := r.job.Rows.Source.Check(r.ctx)
		return func() {
			s.checking, s.checked = false, err == nil
			r.note(definitionFault, err)
		}
	})
}

// adopt switches to a new set of ids.
func (r *runner) adopt(ids *hotkeys.IDSet) {
	added, mode := 0, policy.IfDue
	if r.reload.target.Outdates(r.reload.loaded) {
		mode = policy.Reload // they may have been missing when the reload began
	}
	// A slice that is being probed belongs to the old table, and will be dropped.
	r.table, added = newTable(ids, r.table, mode)
	if r.setup.predecessor.passOn(r.table, r.started) {
		r.sweep.all = 0
	}
	r.setup.predecessor = nil
	if added > 0 || r.sweep.busy || r.sweep.unseen != finished {
		r.sweep.unseen = 0
	}
	r.checkEpoch()
}
