package policy

// Memory is what one process knows of one key. Its zero value knows nothing.
type Memory struct {
	digest      uint64 // of the data that was last seen or written
	next        int64  // when the row is read again, whatever the key's expiry
	fingerprint uint32
	kind        Kind
	reason      reason // for next
	facts       facts
}

// reason is why a read is owed.
type reason uint8

const (
	phase     reason = iota
	ownFill          // this process filled the key
	maybeFill        // another may have
	recheck          // a write could not be guarded, or could not wait
	standing         // someone's data differs from the row, and gets time to be committed
	counter          // a number is ahead of its row
)

// facts are bits, since a runner has a Memory for each of millions of keys.
type facts uint16

const (
	confirmed    facts = 1 << iota // this data has been the row's
	timed                          // this data has been there since the wait for next began
	hurried                        // that wait is shorter than SettleAfter
	watch                          // the next load of this data needs a WATCH
	touched                        // someone has written the key or its expiry since the last read of the row
	moving                         // and so they had before that read
	slid                           // or since the wait for a fill began, so this may be a younger fill of the same bytes
	changed                        // others have put this data there since the key was first seen
	number                         // which is a bare number
	marker                         // this data was deleted for want of a row, so if it comes back it is how the application says so
	refused                        // a swap has failed although the data stayed the same
	refusedTwice                   // in a row, so the strict guard is given up
	// After a delete, two more reads allow for a transaction that is still open.
	rereadSoon
	rereadLater

	ofTheData = confirmed | timed | hurried | watch | changed | refused | refusedTwice
)

// The gaps before the reads that follow a delete. With the fill's settling, they end after 10 s and 60 s.
const soon, later = 8_000, 50_000

func (m *Memory) has(f facts) bool { return m.facts&f != 0 }

// Kind is what the key held when it was last seen.
func (m *Memory) Kind() Kind { return m.kind }

// Unchanged reports whether a sweep that finds this fingerprint has nothing to tell.
func (m *Memory) Unchanged(fingerprint uint32) bool {
	return m.kind != KindUnknown && m.fingerprint == fingerprint
}

// Pending reports whether a read is owed within seconds, to finish what has been begun.
func (m *Memory) Pending() bool { return m.reason != phase && m.reason != counter }

// Ahead reports whether the key holds a counter that is ahead of its row.
func (m *Memory) Ahead() bool { return m.reason == counter }

// Counting reports whether, beyond that, others have been seen to change it.
func (m *Memory) Counting() bool { return m.Ahead() && m.has(changed) }

// Rewritten reports whether others have replaced the data that a pending read was for.
func (m *Memory) Rewritten() bool { return m.Pending() && m.has(changed) && !m.has(timed) }

// WantsWatch reports whether the key's next load must begin after a WATCH.
func (m *Memory) WantsWatch() bool { return m.has(watch) }

// ReadUntil is the moment up to which every phase of the key has had its read, or 0 if it has not been seen.
func (m *Memory) ReadUntil() int64 {
	if m.Pending() {
		return m.next - 2*settleAfter // the wait may have begun at a phase
	}
	return m.next
}

// Data is what is still known of the key once its list has been edited: which data was a row.
func (m *Memory) Data() Memory {
	if m.kind == KindNoRow {
		return Memory{}
	}
	return Memory{digest: m.digest, facts: m.facts & confirmed}
}

// Interrupted notes that another runner may have had the key, and left a fill that an old habit of its expiry would hide.
func (m *Memory) Interrupted() { m.facts &^= moving }

// Flushed notes that Redis was emptied or is evicting, so that an absent key is no sign of an open transaction.
func (m *Memory) Flushed() { m.facts &^= rereadSoon | rereadLater }

// PresumeAbsent takes the key for absent until it is next observed.
func (m *Memory) PresumeAbsent() { m.kind = KindAbsent }

// Recheck owes a read of the row, once a write that is on its way has had time to be committed.
func (m *Memory) Recheck(now int64) {
	if m.filling() {
		m.next = max(m.next, now+settleAfter)
	} else if m.reason != counter {
		m.reason, m.next = recheck, now+settleAfter
	}
}

// Inherit starts a key from the moment up to which the runners before had made every read.
func (m *Memory) Inherit(k *Key, readUntil int64) {
	if m.next == 0 && readUntil != 0 {
		c := &k.rules.row
		m.next = c.due(k.Name, readUntil+c.lead+c.period()-1) // the first phase from then on
	}
}

func (m *Memory) filling() bool { return m.reason == ownFill || m.reason == maybeFill }

// young reports whether a read that begins then is too early to settle a fill.
func (m *Memory) young(readAt int64) bool { return m.filling() && readAt < m.next }
