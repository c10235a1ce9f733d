package scheduler

import (
	"cmp"
	"slices"

	"github.com/preheatd/preheatd/internal/coord"
)

// reload tracks the epoch of a shard. After an edit, a failover or a request,
// every key is loaded again, due or not.
type reload struct {
	loaded coord.Epoch // the last whose reload was finished; a successor starts from it
	target coord.Epoch // the one that the keys are marked for
	// round counts reloads, so that a batch from before one does not count towards it.
	round int
}

// resumeEpoch takes over from the last runner. With no record, the keys are
// taken to be current, unless the list has been edited at some time.
func (r *runner) resumeEpoch(loaded coord.Epoch, found bool) {
	if !found && r.started.Revision == 0 {
		loaded.Definition = r.started.Definition()
	}
	r.reload.loaded, r.reload.target = loaded, loaded
}

// checkEpoch marks every key for a reload if the assignment calls for one.
func (r *runner) checkEpoch() {
	if r.table.ids == nil {
		return
	}
	epoch, old := r.assignment.epoch, r.reload.target
	epoch.Request = cmp.Or(epoch.Request, old.Request)
	if len(epoch.Masters) == 0 {
		epoch.Masters = old.Masters
	}
	r.reload.target = epoch
	if !epoch.Outdates(old) {
		return
	}
	r.log.Info("reloading every key, after an edit, a failover or a request")
	r.reload.round++
	r.table.startOver(r.now(), true)
	if !slices.Equal(epoch.Masters, old.Masters) {
		r.sweepAfterFlush() // keys that a failover lost go before those that it only made doubtful
	}
}
