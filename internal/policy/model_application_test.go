package policy_test

import (
	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/policy"
)

// habit is something that happens to a key or its row. Each world has a few of them.
type habit func(*world, sleep)

var habits = []habit{
	(*world).commitOnly, (*world).churn, (*world).commitThenSet, (*world).commitThenDelete, (*world).deleteThenCommit,
	(*world).deleteLongBeforeCommit, (*world).setThenCommit, (*world).thereAndBack, (*world).increment,
	(*world).slide, (*world).migrate, (*world).evict, (*world).storeForeign,
	(*world).warm, (*world).warm, (*world).follow, (*world).readThrough, (*world).replaceRunner, (*world).outage,
}

func (w *world) nextRow() row { return pick[row](w, 1, 1, 1, 2, 2, 2, 3, noRow) }

func (w *world) commit(r row) {
	w.log("commit %d", r)
	w.lastTrue[w.row], w.row = w.now, r
}

func (w *world) set(r row) {
	expireAt := w.appTTL
	if expireAt != casscript.NoExpiry {
		expireAt += w.now
	}
	w.log("SET %d, until %v", r, moment(expireAt))
	w.key.store(w.applications(r, w.now+w.ttl), expireAt)
	w.noteApplicationWrite(r)
	w.theirTTL, w.theirExpiry = true, true
	w.slid = w.sweepMisses()
}

func (w *world) remove(why string) {
	w.log("the key %s", why)
	if w.key.Present() {
		w.key.store(nil, casscript.Absent)
		w.noteRemoval()
	}
}

// churn commits all the time, followed or not.
func (w *world) churn(sleep sleep) {
	commit := pick[habit](w, (*world).commitOnly, (*world).commitOnly, (*world).follow)
	for end := w.now + 15*second; w.now < end && sleep(w.upTo(1500)); {
		w.spawn(0, commit.in(w))
	}
}

func (w *world) commitOnly(sleep) { w.commit(w.nextRow()) }

func (w *world) commitThenSet(sleep sleep) {
	r := w.nextRow()
	w.commit(r)
	sleep(w.upTo(20))
	w.set(r)
}

func (w *world) commitThenDelete(sleep sleep) {
	w.commit(w.nextRow())
	sleep(w.upTo(20))
	w.remove("is deleted")
}

func (w *world) deleteThenCommit(sleep sleep) {
	w.remove("is deleted")
	sleep(w.upTo(1900))
	w.commit(w.nextRow())
}

func (w *world) deleteLongBeforeCommit(sleep sleep) {
	check := w.checkSlowCommit()
	w.remove("is deleted")
	sleep(5 * second)
	w.commit(w.nextRow())
	check()
}

func (w *world) setThenCommit(sleep sleep) {
	r := w.nextRow()
	w.set(r)
	sleep(w.upTo(1900))
	w.commit(r)
}

// thereAndBack takes the row and the key from A to B to A.
func (w *world) thereAndBack(sleep sleep) {
	for _, r := range []row{w.nextRow(), max(w.holds, noRow)} {
		w.commit(r)
		w.set(r)
		sleep(w.upTo(60))
	}
}

// increment sends some INCRs, and copies the sum to the row much later.
func (w *world) increment(sleep sleep) {
	for range 1 + w.upTo(8) {
		if w.layout != &rawNumber || !w.key.Present() || w.holds <= noRow {
			return
		}
		w.log("INCR to %d", w.holds+1)
		w.key.store(w.data(w.holds+1), w.key.ExpireAt)
		w.noteApplicationWrite(w.holds + 1)
		sleep(w.upTo(w.ttl / 3))
	}
	w.commit(max(w.holds, noRow))
}

// slide is readers who use GETEX, so often that some come between any capture and its swap.
func (w *world) slide(sleep sleep) {
	ttl, gap := pick(w, 10*second, 30*second, w.ttl, hour), pick[int64](w, 20, 700)
	w.log("readers slide the TTL to %d ms, every %d ms", ttl, gap)
	w.disturb()
	w.allowAnotherWait() // a short TTL may be a fill's
	for end := w.now + w.upTo(gap*200); sleep(1+w.upTo(gap)) && w.now < end; {
		if w.key.Present() {
			w.key.store(w.key.Value, w.now+ttl)
			w.theirExpiry, w.slid = true, true
		}
	}
	w.log("the readers stop; the key lives until %v", moment(w.key.ExpireAt))
}

func (w *world) migrate(sleep) {
	if w.key.HasTTL() {
		w.key.store(w.key.Value, w.key.ExpireAt+1+w.upTo(300))
		w.theirExpiry, w.migrated = true, true
		w.log("MIGRATE, until %v", moment(w.key.ExpireAt))
		w.disturb()
	}
}

func (w *world) evict(sleep) { w.remove("is evicted") }

func (w *world) storeForeign(sleep sleep) {
	w.set(foreign)
	sleep(w.upTo(w.ttl))
	w.remove("is deleted")
}

// outage makes every load fail for a while.
func (w *world) outage(sleep) {
	if w.now > w.recoveredAt+w.ttl {
		w.downUntil = w.now + w.upTo(2*w.ttl)
		w.recoveredAt = w.downUntil + outagePause
		w.log("the database is down until %v", moment(w.downUntil))
	}
}

func (w *world) warm(sleep sleep) { w.newJob("warm", sleep).write(policy.AfterLoss) }

func (w *world) follow(sleep sleep) {
	w.commit(w.nextRow())
	w.newJob("follow", sleep).write(policy.Force)
}

// readThrough is the client, which finds the key deleted before the runner does.
func (w *world) readThrough(sleep sleep) {
	w.spawn(0, pick[habit](w, (*world).deleteThenCommit, (*world).commitThenDelete).in(w))
	sleep(1 + w.upTo(50))
	if !w.key.Present() {
		w.newJob("client", sleep).write(policy.AfterLoss)
	}
}

func (h habit) in(w *world) func(sleep) { return func(sleep sleep) { h(w, sleep) } }

// provoke starts a habit within the next few milliseconds, to race with a refresh.
func (w *world) provoke() {
	switch {
	case w.now >= w.calmFrom || len(w.actors) > 6:
	case w.holds > noRow && w.holds != w.row && w.chance(30):
		w.spawn(w.upTo(60), habit((*world).revert).in(w))
	case w.chance(25):
		w.spawn(w.upTo(40), pick(w, w.habits...).in(w))
	}
}

// revert takes the row back to what the key still holds, and stores that again.
func (w *world) revert(sleep sleep) {
	r := max(w.holds, noRow)
	w.set(r)
	sleep(pick(w, 0, w.upTo(1900)))
	w.commit(r)
}
