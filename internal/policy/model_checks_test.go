package policy_test

import (
	"slices"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
)

const (
	settleAfter = 2 * second
	fillLife    = 30 * second
	// notice is a sweep, and a refresh that loses a few swaps.
	notice = 2 * second
)

// checks is what really happened, of which the policy sees only a part.
type checks struct {
	fault    string
	evidence map[string]int

	lastTrue map[row]int64 // when each former state of the row ended

	value  format.Value
	holds  row   // what that means
	since  int64 // when it came to, or the application last wrote it
	storer *job  // the last to change the data

	theirValue     bool // the application wrote these bytes
	theirData      bool // and this data, which no job has found in the row yet
	theirTTL       bool // it has SET the key since that was last absent
	theirExpiry    bool // the Redis expiry is not the runner's
	slid, migrated bool // how it has moved

	filledAt int64 // 0 unless the key holds a fill that no read has settled
	// Of the last fill.
	filler                 *job
	lastFillAt, fillExpiry int64

	writes, applicationWrites int
	deadlines                 []deadline

	runner                 *job
	runnerSince            int64
	reported               int64
	downUntil, recoveredAt int64

	calmFrom                      int64
	loads, captures, disturbances int
}

// deadline is a time by which the key must hold what the row has been at asOf or later.
type deadline struct {
	rule     string
	by, asOf int64
	excused  func() bool
}

func newChecks() checks { return checks{evidence: map[string]int{}, lastTrue: map[row]int64{}} }

func (w *world) require(ok bool, rule string) {
	if !ok && w.fault == "" {
		w.fault = rule
		w.log("FAULT: %s", rule)
	}
}

// trueAt is the last time at which the key's data was the row's.
func (w *world) trueAt() int64 {
	if !w.key.Present() || w.holds == w.row || w.holds == foreign {
		return w.now
	}
	return w.lastTrue[w.holds]
}

func (w *world) count(what string, happened bool) {
	if happened {
		w.evidence[what]++
	}
}

// disturb notes an event that may cost a few loads.
func (w *world) disturb() { w.disturbances++ }

func (w *world) noteApplicationWrite(r row) {
	w.holds, w.since, w.theirValue, w.theirData, w.filledAt, w.deadlines = r, w.now, true, true, 0, nil
	w.value, _ = w.format.Read(w.key.Value)
	w.runner.confirmed = false
	w.writes++
	w.applicationWrites++
	w.disturb()
}

func (w *world) noteRemoval() {
	w.noteApplicationWrite(noRow)
	w.theirValue, w.theirData, w.theirTTL = false, false, false
}

func (w *world) noteTakeover(at int64) {
	w.count("takeovers", w.runnerSince != 0)
	w.runnerSince = at
	w.disturb()
}

func (j *job) noteLostAnswer() {
	j.confirmed, j.faltered = false, true
	j.disturb()
	j.allowAnotherWait()
}

func (w *world) allowAnotherWait() {
	for i := range w.deadlines {
		w.deadlines[i].by = max(w.deadlines[i].by, w.now+2*settleAfter+notice)
	}
}

func (j *job) noteWait() {
	if !j.memory.Pending() {
		j.waitingSince = 0
	} else if j.waitingSince == 0 {
		j.waitingSince = j.now
	}
}

func (j *job) noteSight() {
	if (j.slid || j.migrated) && j.key.ExpireAt%casscript.FillGrain == 0 {
		j.disturb() // by chance, it looks like a new fill
		j.allowAnotherWait()
	}
}

func (j *job) noteCapture() {
	if j.saw != j.holds {
		j.saw, j.sawSince, j.sawInRow = j.holds, j.now, false
	}
	// Only a capture can tell a sliding marker or foreign value from a new row.
	if j == j.runner && (!j.slid || j.holds > noRow) {
		j.captures++
	}
}

func (j *job) noteLoad() {
	j.sawInRow = j.sawInRow || j.saw == j.row
	if j == j.runner {
		j.loads++
	}
}

// noteRead settles a fill that a late enough read has found true.
func (j *job) noteRead(a attempt) {
	if a.writesBefore != j.writes || a.row != j.holds {
		return
	}
	if j.confirmed, j.theirData = true, false; a.readAt >= j.filledAt+settleAfter {
		j.filledAt = 0
	}
}

// sweepMisses reports whether a write has repeated the bytes that sweeps read, so that it is as if only the TTL had moved.
func (w *world) sweepMisses() bool {
	return w.format.HasExpiry() && w.runner.memory.Unchanged(w.rules.Fingerprint(w.key.Snapshot))
}

// unseen reports whether others have changed the Redis TTL alone, of a key whose sweeps read only its value.
func (w *world) unseen() bool { return w.slid && w.format.HasExpiry() }

// extendable reports whether the key must outlast an outage: readers can tell that it is stale, and it is surely no fill.
func (w *world) extendable() bool {
	return w.value.Expiry != 0 && !w.theirExpiry && w.filledAt == 0 && !w.runner.memory.Pending()
}

// mayCount reports whether the runner may take the key for a counter.
func (w *world) mayCount() bool { return w.layout == &rawNumber && w.holds > noRow }

// checkTime holds the promises that time alone can break.
func (w *world) checkTime() {
	if !w.key.Present() || w.holds == foreign {
		return
	}
	down := w.now < w.recoveredAt+2*settleAfter+notice

	// Promise 4, and rule 4: age.
	oldest, from := w.ttl, max(w.trueAt(), w.since)
	if w.mayCount() && !w.runner.confirmed {
		oldest, from = 2*w.ttl, max(from, w.runnerSince, w.recoveredAt)
	}
	w.require(w.now-from <= oldest || down, "no row is older than ttl")

	// Promises 4 and 5: expiry. An application's marker may lapse.
	if w.holds != noRow || !w.theirValue {
		unattended := w.theirExpiry && w.key.ExpireAt < w.runnerSince+notice
		w.require(!w.key.HasTTL() || w.key.ExpireAt >= w.now || w.unseen() || unattended || down && !w.extendable(), "no key reaches its Redis expiry")
		w.require(w.value.Expiry == 0 || w.value.Expiry >= w.now || down, "no value reaches its expiry")
	}

	// Rule 6. A job that first sees a fill just before it is settled keeps it provisional for one more wait.
	if w.value.Writer == format.Preheatd && !w.value.Settled && !w.slid {
		w.require(w.now < max(w.lastFillAt, w.runnerSince, w.recoveredAt)+3*(settleAfter+notice), "a fill is settled")
	}

	w.deadlines = slices.DeleteFunc(w.deadlines, func(d deadline) bool {
		if w.now <= d.by || w.now <= max(w.runnerSince, w.recoveredAt)+settleAfter+notice {
			return w.trueAt() >= d.asOf && w.now >= d.asOf
		}
		w.require(w.trueAt() >= d.asOf || d.excused(), d.rule)
		return true
	})
}

// checkSwap holds the promises that a change can break. It has just been applied.
func (j *job) checkSwap(a attempt, c casscript.Change, before casscript.Snapshot) {
	stores := c.Action != casscript.Expire
	replaces := stores && before.Present() && a.row != j.holds
	j.count("writes under WATCH", c.Guard == casscript.Untouched)
	j.count("counters kept alive", c.Guard == casscript.SameExpiry)
	j.count("stale fills", replaces && j.filledAt != 0)

	if stores && (a.row == noRow) != (j.holds == noRow) {
		j.disturb() // the row has come or gone
	}

	// Promise 6, and rule 8.
	j.require(!before.Present() || j.holds != foreign || !stores, "a foreign value stays")
	j.require(!stores || !j.theirValue || j.holds != noRow || a.row != noRow, "an application's marker stays")
	if stores && j.key.Present() {
		value, err := j.format.Read(j.key.Value)
		j.require(err == nil && j.shape.Same(value.Data, j.data(a.row)), "a reader gets the row")
		j.require(a.row != noRow || j.format.NamesMarker(), "a marker is only for readers that know it")
	}
	if replaces {
		j.checkReplacement(a, c, before)
		j.replacedAt = j.now
	}
	if before.Present() && j.key.Present() {
		j.checkTTL(a, before)
	}

	j.noteRead(a)
	if j.key.ExpireAt != before.ExpireAt {
		j.migrated = j.migrated || j.filledAt != 0 // a rewrite loses a fill's hint just as well
		j.theirExpiry, j.slid = j != j.runner, j.slid && j.filledAt != 0
	}
	if stores {
		j.writes++
		j.value, _ = j.format.Read(j.key.Value)
		j.saw, j.sawInRow, j.theirValue = a.row, true, false
		if replaces || !before.Present() {
			j.holds, j.since, j.theirData = a.row, j.now, false
			j.runner.confirmed, j.storer = j == j.runner, j
			if j != j.runner {
				j.allowAnotherWait() // for its data
			}
		}
		if a.readAt >= j.filledAt+settleAfter {
			j.filledAt = 0
		}
	}
	if j.value.Settled {
		j.filledAt = 0
	}
	switch c.Action {
	case casscript.Delete:
		j.theirTTL, j.filledAt = false, 0
	case casscript.Fill:
		j.checkFill()
	}
}

// checkFill holds promise 2 and rule 6.
func (j *job) checkFill() {
	withinWait := j.runner.memory.Pending()
	if j.key.ExpireAt == j.fillExpiry { // it has the hint of the fill before, and passes for a rewrite of that
		defer j.allowAnotherWait()
	}
	j.migrated = false
	j.filledAt, j.lastFillAt, j.filler, j.fillExpiry, j.slid = j.now, j.now, j, j.key.ExpireAt, j.sweepMisses()
	j.require(j.key.HasTTL() && j.key.ExpireAt <= j.now+fillLife, "a fill lives 30 s at most")
	j.deadlines = append(j.deadlines, deadline{"a stale fill is replaced in about 2 s", j.now + settleAfter + notice, j.now + settleAfter, func() bool {
		hidden := j.slid || j.migrated && (withinWait || !j.format.HasExpiry())
		return (hidden || j.mayCount()) && j.storer.faltered || hidden && j.storer != j
	}})
}

// disguised reports whether only the process that made a fill can know it for one.
func (j *job) disguised(fill casscript.Snapshot) bool {
	if j == j.filler || fill.ExpireAt == j.fillExpiry && !j.unseen() && j.layout != &inSeconds {
		return false
	}
	if j.format.HasVersion() {
		return j.waitingSince != 0 && j.waitingSince <= j.filledAt
	}
	return j.slid || j.began <= j.filledAt
}

// checkReplacement holds promise 1, and rules 5 and 7.
func (j *job) checkReplacement(a attempt, c casscript.Change, before casscript.Snapshot) {
	mend := func(rule string) {
		j.evidence[rule]++
		j.deadlines = append(j.deadlines, deadline{rule, j.now + settleAfter + notice, max(j.now, j.since+settleAfter-100), func() bool {
			return j.faltered
		}})
	}
	unguarded := !j.format.HasExpiry() && (j.refusals >= 2 || !j.canWatch && c.Before.ExpireAt == casscript.NoExpiry)
	if unguarded || j.mayCount() && !j.confirmed {
		j.disturb() // reads are owed
	}
	// Nothing shows a write that repeats both the data and the expiry.
	repeated := (j.theirValue || j.filledAt >= a.readAt || j.layout == &inSeconds && j.writes > a.writesBefore+1) &&
		string(before.Value) == string(c.Before.Value) &&
		(j.format.HasExpiry() || before.HasTTL() && before.ExpireAt == c.Before.ExpireAt)
	if a.writesBefore != j.writes && !repeated {
		j.require(unguarded, "never over a newer value")
		mend("an unguarded write is mended")
	}
	if j != j.runner || !j.theirData {
		return
	}
	j.evidence["replaced data of the application"]++
	overdue := j.now < max(j.runnerSince, j.recoveredAt)+notice
	switch stood := j.now - j.sawSince; {
	case j.sawInRow || j.faltered:
	case j.mayCount():
		j.require(stood >= j.rules.Period().Milliseconds(), "a counter stands for a period")
	default:
		j.require(stood >= settleAfter || overdue, "others' data stands for 2 s")
	}
	// Data that could not wait, or was written again between two captures, may be ahead of its commit.
	recheck := j.now < j.replacedAt+settleAfter+notice // it owes no other, or a busy row would be loaded without end
	if j.now < j.since+settleAfter && !recheck && !j.unseen() {
		mend("data that was replaced before its commit is mended")
	}
}

// checkTTL holds rules 1 and 6.
func (j *job) checkTTL(a attempt, before casscript.Snapshot) {
	after := j.key.Snapshot
	if j.filledAt != 0 && a.readAt < j.filledAt+settleAfter {
		if !after.HasTTL() || after.ExpireAt > max(before.ExpireAt, a.expireAt+2, j.now+fillLife) {
			j.require(a.writesBefore != j.writes || j.disguised(before), "a fill gets no more time before it is settled")
			j.filledAt = 0
		}
	}
	if j.hardTTL == 0 && j.theirTTL {
		j.require(before.HasTTL() == after.HasTTL(), "no TTL is added or removed")
	}
	if j.hardTTL == 0 && after.HasTTL() {
		j.require(before.HasTTL() && after.ExpireAt >= before.ExpireAt, "no TTL is shortened")
	}
}

// checkWritten holds rule 3: a forced write yields only to the application.
func (j *job) checkWritten(applicationWrites int) {
	unfenced := j.memory.Kind() == policy.KindNoRow && j.saw == noRow // it had nothing to write that would refuse an older read
	j.require(j.trueAt() >= j.began || unfenced || j.applicationWrites != applicationWrites || j.filledAt > j.began || len(j.deadlines) > 0, "a forced write gets through")
}

// checkSlowCommit holds rule 6 for a delete that is about to happen. Call its result at the commit.
func (w *world) checkSlowCommit() func() {
	runner, deletedAt, writes := w.runner, w.now, w.applicationWrites+1
	seen := w.key.Present() && runner.memory.Kind() != policy.KindAbsent && (runner.saw != noRow || w.rules.WritesMarkers())
	return func() {
		if seen && writes == w.applicationWrites {
			w.count("slow commits", w.holds != w.row)
			w.deadlines = append(w.deadlines, deadline{"a deleted key is read again after 10 s", deletedAt + 10*second + 2*notice, w.now, func() bool {
				return w.runner != runner || w.runnerSince > deletedAt || w.mayCount() && !runner.confirmed
			}})
		}
	}
}

// checkBurden holds promise 3, once a period.
func (w *world) checkBurden(sleep sleep) {
	for earlier := 0; sleep(w.rules.Period().Milliseconds()); {
		allowed := 5 + 4*(w.disturbances+earlier)
		w.require(w.loads <= allowed, "loads are bounded")
		w.require(w.captures <= 2*allowed, "captures are bounded")
		w.loads, w.captures, w.disturbances, earlier = 0, 0, 0, w.disturbances
	}
}
