package policy_test

import (
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/policy"
)

const outagePause = 2 * second

// job drives the policy as package rebuild does.
type job struct {
	*world
	who   string
	sleep sleep
	// stalls: it may stop for seconds between any two steps, or for good.
	stalls, dead bool
	faltered     bool // it has stalled, died, failed, given up or lost an answer

	memory    policy.Memory
	mode      policy.Mode
	due       int64
	losses    int // in a row
	readUntil int64

	// For the checks.
	began, waitingSince, replacedAt int64
	refusals                        int // since its last write
	saw                             row // in its last capture or write
	sawSince                        int64
	sawInRow                        bool // one of its loads has returned that
	confirmed                       bool // and the key has held it ever since
}

// attempt is what the checks must know of one refresh.
type attempt struct {
	writesBefore int   // at the capture
	expireAt     int64 // in the capture
	readAt       int64
	row          row
}

func (w *world) newJob(who string, sleep sleep) *job {
	w.disturb()
	return &job{world: w, who: who, began: w.now, sleep: sleep, stalls: w.chance(50), mode: policy.Force, saw: foreign}
}

// step is the time between two calls to a server.
func (j *job) step() bool {
	pause := 1 + j.upTo(40)
	if j.stalls && j.chance(25) {
		j.faltered = true
		pause, j.dead = j.upTo(pick(j.world, second, 8*second, j.ttl)), j.dead || j.chance(20)
	}
	return j.sleep(pause) && !j.dead
}

func (j *job) observe(k *policy.Key) {
	j.noteSight()
	j.memory.Inherit(k, j.readUntil)
	j.memory.Observe(k, j.now)
	j.noteWait()
}

func (j *job) probe() {
	snap, f := j.key.Snapshot, j.format
	if j.memory.Unchanged(j.rules.Fingerprint(snap)) {
		return
	}
	k := j.rules.Probed(j.name, casscript.Snapshot{ExpireAt: snap.ExpireAt}, 0)
	if f.HasExpiry() {
		part := snap
		if start, end := f.ProbeRange(); start < 0 {
			part.Value = snap.Value[max(0, len(snap.Value)+int(start)):]
		} else {
			part.Value = snap.Value[:min(len(snap.Value), int(end)+1)]
		}
		if expiry, ok := f.ProbeExpiry(part.Value); ok {
			k = j.rules.Probed(j.name, part, expiry)
		} else {
			k = j.rules.Classify(j.name, snap)
		}
	}
	j.observe(&k)
	due := j.memory.Due(&k, j.now)
	if due != j.due {
		j.log("%s probes: due %v %+v", j.who, moment(due), j.memory)
	}
	j.due = due
}

func (j *job) capture() policy.Key {
	snap := j.key.Snapshot
	if j.rules.ExpiryInValue() && snap.Present() {
		snap.ExpireAt = casscript.Unread
	}
	k := j.rules.Classify(j.name, snap)
	if k.NeedsRedisExpiry(j.mode, j.now) {
		k.Stored.ExpireAt = j.key.ExpireAt
	}
	return k
}

// refresh is one capture, load and swap, and the choice of when to come back.
func (j *job) refresh() (outcome policy.Outcome, refused bool) {
	a := attempt{writesBefore: j.writes, expireAt: j.key.ExpireAt, readAt: j.now}
	k := j.capture()
	j.noteCapture()
	j.observe(&k)
	outcome, load := j.memory.Plan(&k, j.mode, j.now)
	j.log("%s captures %v %d, until %v", j.who, k.Kind, j.holds, moment(k.Stored.ExpireAt))
	if load {
		outcome, refused = j.loadAndSwap(&k, a)
	}
	j.due = j.memory.Due(&k, j.now)
	if outcome == policy.Failed {
		j.due, j.faltered = j.now+outagePause, true
		j.disturb()
	} else if refused || outcome == policy.Retry {
		const promptLosses = 3
		j.due = j.now
		if j.losses++; j.losses > promptLosses {
			j.due += min(100<<min(j.losses-promptLosses-1, 4), second)
		}
		if refused && j.mode == policy.Reload {
			j.mode = policy.IfDue
			j.memory.Recheck(j.now)
		}
	} else {
		j.due, j.losses = max(j.due, j.now+10), 0
		if outcome != policy.Skipped || !j.memory.Pending() {
			j.mode = policy.IfDue
		}
	}
	j.noteWait()
	j.log("%s: %v, due %v %+v", j.who, outcome, moment(j.due), j.memory)
	return outcome, refused
}

func (j *job) loadAndSwap(k *policy.Key, a attempt) (outcome policy.Outcome, refused bool) {
	j.provoke()
	if !j.step() || j.now < j.downUntil {
		return policy.Failed, false
	}
	watchedAt, watching := j.key.touches, policy.WatchingOf(j.memory.WantsWatch(), j.canWatch)
	if watching == policy.Watched {
		a.writesBefore = j.writes // the row is read later still
	}
	a.row = j.row
	j.noteLoad()
	j.log("%s loads %d", j.who, a.row)
	if !j.step() {
		return policy.Failed, false
	}
	d := j.memory.Decide(k, j.mode, policy.Read{Data: j.data(a.row), Shape: j.shape, At: a.readAt, Watching: watching}, j.now, new([]byte))
	if !d.Writes() {
		j.noteRead(a)
		return d.Outcome, false
	}
	if !j.sleep(j.upTo(5)) || j.dead {
		return policy.Failed, false
	}
	before, c := j.key.Snapshot, d.Change
	result := j.key.swap(c, watchedAt, j.now)
	refused = result.Outcome == casscript.Refused
	j.log("%s swaps: action %d, guard %d, refused %t; %#q until %v", j.who, c.Action, c.Guard, refused, j.key.Value, moment(j.key.ExpireAt))
	if refused {
		j.evidence["refused swaps"]++
		j.refusals++
	} else {
		j.checkSwap(a, c, before)
		j.refusals = 0
	}
	if j.chance(2) {
		j.log("the answer is lost")
		j.noteLostAnswer()
		result, refused = casscript.Result{Outcome: casscript.Unknown}, false
	}
	return j.memory.Record(k, &d, result, j.now), refused
}

func (j *job) extend() {
	before, m := j.key.Snapshot, j.memory
	if !before.HasTTL() || before.ExpireAt >= j.now+j.rules.Extension()/2 {
		return
	}
	k := j.rules.Classify(j.name, before)
	m.Observe(&k, j.now)
	if d := m.Extend(&k, time.Hour, j.now); d.Writes() {
		j.key.swap(d.Change, 0, j.now)
		j.log("%s extends the key, until %v", j.who, moment(j.key.ExpireAt))
		j.evidence["extensions"]++
		j.checkTTL(attempt{writesBefore: j.writes}, before)
	}
}

// write is rebuild.Writer: it forces one refresh and sees it through.
func (j *job) write(afterLoss policy.Mode) {
	const maxRounds = 8
	writes := j.applicationWrites
	for range maxRounds {
		outcome, refused := j.refresh()
		if refused && j.mode == policy.Force {
			j.mode = afterLoss
		}
		if j.dead {
			return
		}
		if j.losses == 0 && outcome != policy.Failed && (!j.memory.Pending() || outcome == policy.Superseded) {
			j.checkWritten(writes)
			return
		}
		if !j.sleep(max(0, j.due-j.now)) {
			return
		}
	}
	j.faltered = true
}

// startRunner starts a runner that knows nothing but its predecessor's last report.
func (w *world) startRunner(delay int64) {
	j := &job{world: w, who: "runner", began: w.now + delay, readUntil: w.reported, saw: foreign}
	w.runner = j
	w.noteTakeover(w.now + delay)
	w.spawn(delay, func(sleep sleep) {
		j.sleep = sleep
		j.log("a runner starts from %v", moment(j.readUntil))
		for sweepAt := j.now; !j.dead; {
			if j.now >= sweepAt {
				j.probe()
				if j.now < j.downUntil {
					j.extend()
				}
				w.reported, sweepAt = min(j.now, j.memory.ReadUntil()), j.now+second
			}
			if j.now >= j.due {
				j.refresh()
			}
			if !sleep(max(0, min(j.due, sweepAt)-j.now)) {
				return
			}
		}
	})
}

func (w *world) replaceRunner(sleep) {
	if w.now > w.runnerSince+w.ttl/2 { // a list that keeps changing hands is not healthy
		w.log("the runner dies")
		w.runner.dead, w.runner.faltered = true, true
		w.startRunner(w.upTo(w.ttl / 20))
	}
}
