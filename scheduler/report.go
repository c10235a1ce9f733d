package scheduler

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

// publish tells the other processes, and this replica's view, how the shard is doing.
func (r *runner) publish() {
	s, now := &r.stats, r.now()
	if !r.setup.inherited {
		return
	}
	post := r.post(now)
	r.published.Store(&post.Report)
	if s.sampled.at == 0 {
		s.sampled.at = now
	} else if every := coord.SampleEvery.Milliseconds(); now/every != s.sampled.at/every {
		post.Sample = &coord.Sample{
			At: now - now%every, Rate: s.rateSince(s.sampled, now),
			Keys: post.Report.Keys, Stale: post.Report.Missing + post.Report.Overdue,
		}
		s.sampled = tally{s.refreshed, now}
	}
	r.outbox.put(r, post)
}

func (r *runner) post(now int64) coord.Post {
	s := &r.stats
	table := r.table.summarize(now)
	if s.reported.at != 0 {
		s.rate = (s.rate + s.rateSince(s.reported, now)) / 2
	}
	s.reported = tally{s.refreshed, now}
	report := coord.Report{
		Shard: r.shard, Runner: r.Name, At: now, Until: now + r.lockLife().Milliseconds(), KeyCounts: table.KeyCounts, Rate: s.rate,
		Throttled:   table.Backlog > 0 && time.Since(s.throttledAt) < throttledFor,
		LastSuccess: s.lastSuccess, LastError: s.lastError, SafeLastError: s.safeLastError, LastErrorAt: s.lastErrorAt,
	}
	if i := slices.IndexFunc(s.faults[:], rebuild.IsBroken); i >= 0 {
		report.Broken, report.SafeBroken = cause(s.faults[i]), safeMessage(faultMessages[i], s.faults[i])
	}
	maps.DeleteFunc(s.troubles, func(id, _ string) bool { _, found := r.table.find(id); return !found })
	for _, id := range slices.Sorted(maps.Keys(s.troubles)) {
		report.Troubles = append(report.Troubles, coord.Trouble{ID: id, Cause: s.troubles[id]})
	}

	if table.owed == 0 && r.setup.complete {
		r.reload.loaded = r.reload.target
	}
	if table.counting {
		r.lastCounter = now
	}
	if r.setup.complete && table.readUntil != 0 {
		r.readUntil = table.readUntil
		r.job.ReadUntil.Store(0) // no runner has read an id that is added from now on
		r.tellOfCounters(now)
	}
	progress := coord.Progress{Loaded: r.reload.loaded, ReadUntil: r.readUntil, WithoutCounters: now - r.lastCounter}
	if r.setup.validated {
		progress.Validated = r.started.Definition()
	}
	return coord.Post{Report: report, Progress: progress}
}

// tellOfCounters ends the doubt about numbers, in which each new runner would keep an old one for another period.
func (r *runner) tellOfCounters(now int64) {
	r.job.NoCounters.Store(now-r.lastCounter > 2*r.job.Rules.Period().Milliseconds())
}

// signOff publishes that the shard has no runner. The runner must have stopped.
func (r *runner) signOff(ctx context.Context) {
	if r.setup.inherited {
		post := r.post(r.now())
		post.Report.Until = 0
		_ = r.Engine.Coord.Publish(ctx, post) // the last report runs out anyway
	}
}
