package rebuild

import (
	"context"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/pause"
)

// Verdict is how a key stands to its row.
type Verdict string

// The verdicts.
const (
	Matches     Verdict = "matches"
	Differs     Verdict = "different"
	RowGone     Verdict = "row_gone"     // the key holds a row that Postgres lacks
	RowAppeared Verdict = "row_appeared" // the key says that there is no row
	KeyAbsent   Verdict = "absent"       // and there is a row
	KeyForeign  Verdict = "foreign"
	Unverified  Verdict = "failed"
	// Changing is a key that differed at every read, and held other data each time.
	Changing Verdict = "changing"
)

// Judge gives the verdict of a single read.
func (j *Job) Judge(c *Comparison) Verdict {
	switch cached := c.Value.Data; {
	case c.Outcome == Foreign:
		return KeyForeign
	case c.Outcome == Failed || c.Outcome == Retry:
		return Unverified
	case c.Outcome == Unchanged || c.Data == nil && cached == nil:
		return Matches
	case c.Data == nil:
		return RowGone
	case !c.Stored.Present():
		return KeyAbsent
	case cached == nil:
		return RowAppeared
	// A refresh compares bytes if the value has our seal, which it may have by
	// chance. Only a lone column in a bare value may be text, where spelling counts.
	case (j.Format.HasExpiry() || j.List.ValueColumn == "") && format.SameData(cached, c.Data):
		return Matches
	}
	return Differs
}

// VerifyOptions adjust [Job.Verify].
type VerifyOptions struct {
	Workers int
	// Wait is the pause before suspects are read again.
	Wait        time.Duration
	AllowAbsent bool
	// Named is how many ids the result names at most.
	Named int
	// Progress is called with the ids that have been read, and those that wait to be read again.
	Progress func(done, suspects int)
}

// Verification is the end of a [Job.Verify].
type Verification struct {
	Counts   map[Verdict]int
	Drifted  int
	Overdue  int       // matching, but past the logical expiry
	Findings []Finding // drift first
}

// maxReads is how often a key is read while its data keeps changing.
const maxReads = 4

// suspect is a key that did not match, and a hash of the data that it held.
type suspect struct{ position, held uint32 }

// Verify compares each key's data with its row, and writes nothing. A mismatch
// counts only if it is seen again, after a wait, with the same data in the key:
// until then it may be a write on its way.
func (j *Job) Verify(ctx context.Context, ids *hotkeys.IDSet, o VerifyOptions) (Verification, error) {
	v := Verification{Counts: map[Verdict]int{}, Findings: []Finding{}}
	var suspects []suspect
	done, judged := 0, 0
	for read, count := 1, ids.Len(); ; read, count = read+1, len(suspects) {
		earlier := suspects
		suspectAt := func(n int) suspect {
			if read == 1 {
				return suspect{position: uint32(n)}
			}
			return earlier[n]
		}
		suspects = nil
		idAt := func(n int) string { return ids.At(int(suspectAt(n).position)) }
		err := j.compareEach(ctx, count, o.Workers, idAt, func(n int, c *Comparison) {
			done = min(done+1, ids.Len())
			o.Progress(done, done-judged)
			was, verdict := suspectAt(n), j.Judge(c)
			if verdict != Matches && (verdict != KeyAbsent || !o.AllowAbsent) {
				now := suspect{was.position, uint32(xxhash.Sum64(c.Value.Data))}
				if unconfirmed := read == 1 || now != was; unconfirmed && read < maxReads {
					suspects = append(suspects, now)
					return
				} else if unconfirmed && verdict == Differs {
					verdict = Changing
				}
			}
			judged++
			j.record(&v, int(was.position), verdict, c, &o)
		})
		if err != nil || len(suspects) == 0 {
			return v, err
		}
		o.Progress(done, len(suspects))
		if err := pause.For(ctx, o.Wait); err != nil {
			return v, err
		}
	}
}

func (j *Job) record(v *Verification, rank int, verdict Verdict, c *Comparison, o *VerifyOptions) {
	v.Counts[verdict]++
	switch {
	case verdict == Matches && c.State.Expiry != 0 && c.State.Expiry <= j.engine.Store.EstimateNow():
		v.Overdue++
		return
	case verdict == Matches || verdict == KeyAbsent && o.AllowAbsent:
		return
	case verdict == Unverified:
		rank += 2 * hotkeys.MaxIDs
	case verdict == Changing:
		rank += 3 * hotkeys.MaxIDs
	case verdict == KeyAbsent: // wrong data matters more than a miss
		rank += hotkeys.MaxIDs
		v.Drifted++
	default:
		v.Drifted++
	}
	v.Findings = keepFirst(v.Findings, o.Named, rank, func() Finding {
		finding := newFinding(c.ID, c.Key, string(verdict), c.Err)
		if verdict == Differs {
			finding.Differences = c.Differences()
		}
		return finding
	})
}
