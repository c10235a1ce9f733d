package rebuild

import "github.com/preheatd/preheatd/casscript"

// change builds the guarded write of data, and returns the expiry in its bytes.
func (j *Job) change(c *captured, data []byte, values *[]byte, now int64) (change casscript.Change, expiry int64) {
	change = casscript.Change{Key: c.key, Before: c.snap, CompareExpiry: c.canRepeat()}
	if data == nil && !j.Format.HasExpiry() {
		change.Action = casscript.Delete
		return change, 0
	}
	cycle := j.timing.cycle(data != nil)
	until := now + cycle.life
	if c.value.Expiry != 0 && !j.Format.HasVersion() {
		until = cycle.after(c.value.Expiry, until, j.Format.Slack())
	}
	write := j.Format.AppendSettled
	if !c.snap.Present() || c.young {
		write = j.Format.Append
	}
	from := len(*values)
	*values, expiry = write(*values, data, now, until)
	change.Value = (*values)[from:]

	switch {
	case !c.snap.Present():
		change.Action, change.Time = casscript.Fill, j.timing.fillLife
	case c.young:
		// Still a fill, and no older. Where the expiry is the version, it moves later if there is room.
		change.Time = c.snap.ExpireAt
		if expiry == 0 && change.Time+casscript.MarkSpan <= now+j.timing.fillLife {
			change.Time += casscript.MarkSpan
		}
	case expiry == 0 && c.snap.Sealed():
		change.Time = casscript.Seal(change.Value, cycle.after(c.snap.ExpireAt, until, casscript.MarkSpan))
	case expiry == 0:
		change.Time = casscript.Seal(change.Value, until)
	case j.timing.hardTTL == casscript.NoExpiry || j.List.HardTTL == 0 && c.snap.Stamped():
		change.Time = casscript.NoExpiry
	default:
		change.Time, change.KeepNoTTL = casscript.Unmarked(now+j.timing.hardTTL), j.List.HardTTL == 0
	}
	return change, expiry
}

// longestDrift stays below the clock skew that stateOf allows.
const longestDrift = 8000

// drift is how far past its lifetime [cycle.after] may push an expiry.
func (c cycle) drift() int64 { return min(c.life/10+1000, longestDrift) }

// after returns the expiry to ask for, where the expiry is all the version that
// a value has and is rounded down to step. Two writes within one step would look
// alike, and a job that captured the first could then overwrite the second.
func (c cycle) after(previous, wanted, step int64) int64 {
	if next := previous + step; next > wanted && next <= wanted+c.drift() {
		return next
	}
	return wanted
}
