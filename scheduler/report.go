package scheduler

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

// publish tells the board, and this replica's view, how the shard is doing.
func (r *runner) publish() {
	j, now := &r.journal, r.now()
	if !r.setup.inherited {
		return
	}
	post := r.post(now)
	r.published.Store(&post.Report)
	if j.sampled.at == 0 {
		j.sampled.at = now
	} else if every := coord.SampleEvery.Milliseconds(); now/every != j.sampled.at/every {
		post.Sample = &coord.Sample{
			At: now - now%every, Rate: j.rateSince(j.sampled, now),
			Keys: post.Report.Keys, Stale: post.Report.Missing + post.Report.Overdue,
		}
		j.sampled = tally{j.refreshed, now}
	}
	r.outbox.put(r, post)
}

func (r *runner) post(now int64) coord.Post {
	j := &r.journal
	keyCounts, owed := r.table.keyCounts(now)
	if j.reported.at != 0 {
		j.rate = (j.rate + j.rateSince(j.reported, now)) / 2
	}
	j.reported = tally{j.refreshed, now}
	report := coord.Report{
		Shard: r.shard, Runner: r.Name, At: now, Until: now + r.leaseLength().Milliseconds(), KeyCounts: keyCounts, Rate: j.rate,
		Throttled:   keyCounts.Backlog > 0 && time.Since(j.throttledAt) < throttledFor,
		LastSuccess: j.lastSuccess, LastError: j.lastError, SafeLastError: j.safeLastError, LastErrorAt: j.lastErrorAt,
	}
	if i := slices.IndexFunc(j.faults[:], rebuild.IsBroken); i >= 0 {
		report.Broken, report.SafeBroken = cause(j.faults[i]), safeMessage(faultMessages[i], j.faults[i])
	}
	maps.DeleteFunc(j.troubles, func(id, _ string) bool { return r.table.find(id) == nil })
	for _, id := range slices.Sorted(maps.Keys(j.troubles)) {
		report.Troubles = append(report.Troubles, coord.Trouble{ID: id, Cause: j.troubles[id]})
	}

	if owed == 0 && r.setup.complete {
		r.reload.loaded = r.reload.target
	}
	progress := coord.Progress{Loaded: r.reload.loaded}
	if r.setup.vetted {
		progress.Vetted = r.started.Definition()
	}
	return coord.Post{Report: report, Progress: progress}
}

// signOff publishes that the shard has no runner. The runner must have stopped.
func (r *runner) signOff(ctx context.Context) {
	if r.setup.inherited {
		post := r.post(r.now())
		post.Report.Until = 0
		_ = r.Engine.Coord.Publish(ctx, post) // the last report runs out anyway
	}
}
