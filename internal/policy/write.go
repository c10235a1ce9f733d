package policy

import (
	"fmt"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

// write completes a decision to store the row.
func (d decider) write(decision Decision, values *[]byte) Decision {
	k, f := d.key, d.key.rules.format
	decision.readAt, decision.data = d.read.At, d.read.Data
	decision.Change = casscript.Change{Key: k.Name, Action: casscript.Delete, Before: k.Stored}
	if d.read.Data == nil && !k.rules.marker {
		return d.guarded(decision)
	}
	c := k.rules.cycle(d.read.Data != nil)
	until := d.now + c.life
	if !f.HasVersion() {
		until = c.after(k.Value.Expiry, until, f.Slack())
	}
	encode := f.AppendSettled
	if k.Kind == KindAbsent && k.rules.settles() || d.young(d.read.At) {
		encode = f.Append
	}
	from := len(*values)
	*values, decision.expiry = encode(*values, d.read.Data, d.now, until)
	decision.Change.Action, decision.Change.Value = casscript.Set, (*values)[from:]
	if err := f.CheckLimits(decision.Change.Value); err != nil {
		return Decision{Outcome: Failed, Err: fmt.Errorf("the row cannot be stored: %w", err)}
	}
	if k.Kind == KindAbsent {
		decision.Change.Action, decision.Change.Time = casscript.Fill, k.rules.fillLife
		return d.withoutRow(decision)
	}
	return d.guarded(decision)
}

func (d decider) withoutRow(decision Decision) Decision {
	if d.read.Data == nil && decision.Outcome.Refreshed() {
		decision.Outcome = Missing
	}
	return decision
}

// guarded gives the change of a present key its guard and its Redis expiry.
func (d decider) guarded(decision Decision) Decision {
	k, change := d.key, &decision.Change
	switch {
	case !k.canRepeat():
	case d.has(refusedTwice):
		decision.doubtful = !decision.same
	case !k.NeedsWatch() || decision.same:
		change.Guard = casscript.SameValueAndExpiry
	case d.read.Watching == Watched:
		change.Guard = casscript.Untouched
	default:
		change.Guard, decision.doubtful = casscript.SameValueAndExpiry, true
	}
	change.Time, change.Renew = d.redisExpiry()
	if change.Renew && k.canRepeat() {
		change.Time = max(change.Time, withoutHint(k.Stored.ExpireAt+2)) // it is the version, so it must change
	}
	return d.withoutRow(decision)
}

// redisExpiry never adds, removes or shortens the TTL of a key that others may have written, unless it is told to.
func (d decider) redisExpiry() (at int64, renew bool) {
	k, r, hasRow := d.key, d.key.rules, d.read.Data != nil
	young, until := d.young(d.read.At), withoutHint(d.now+r.cycle(hasRow).redisTTL)
	if d.has(slid) && k.shortLived(d.now) && k.hint(d.now) == 0 && k.Stored.ExpireAt >= d.now+2*settleAfter {
		until = min(until, withoutHint(d.now+r.fillLife))
	}
	ours := r.hardTTLChosen && !young || d.settlesOwnFill()
	switch {
	case ours && r.persistent && (hasRow || !r.markersExpire):
		return casscript.NoExpiry, false
	case k.Stored.ExpireAt == casscript.NoExpiry && (young || !r.hardTTLChosen):
		return casscript.KeepTTL, false // a reader may have added one since the capture
	case k.Stored.Persistent() && (young || !r.hardTTLChosen):
		return casscript.NoExpiry, false
	case young && k.Stored.ExpireAt < d.now+2*settleAfter:
		return withoutHint(d.now + r.fillLife), true
	case young:
		return k.Stored.ExpireAt, true
	case ours && !hasRow && r.markersExpire: // which may be sooner than the fill would have
		return until, false
	}
	return until, !r.hardTTLChosen
}

// settlesOwnFill reports whether the key is certainly still a fill of preheatd's, and this read may settle it.
func (d decider) settlesOwnFill() bool {
	untouched := d.has(confirmed) && !d.has(touched) || d.key.hint(d.now) == d.next
	return d.filling() && !d.young(d.read.At) && (d.key.Value.Writer == format.Preheatd || d.reason == ownFill && untouched)
}

// withoutHint returns a time at or just before expireAt that no fill has.
func withoutHint(expireAt int64) int64 {
	if expireAt%casscript.FillGrain == 0 {
		return expireAt - 1
	}
	return expireAt
}

// Put returns the value and the Redis expiry for data that an application has just
// committed. The value is nil if the key is to be absent.
func (r *Rules) Put(data []byte, now int64) (value []byte, expireAt int64, err error) {
	if data == nil && !r.marker {
		return nil, 0, nil
	}
	c := r.cycle(data != nil)
	value, _ = r.format.AppendSettled([]byte{}, data, now, now+c.life)
	if expireAt = withoutHint(now + c.redisTTL); r.persistent && (data != nil || !r.markersExpire) {
		expireAt = casscript.NoExpiry
	}
	return value, expireAt, r.format.CheckLimits(value)
}
