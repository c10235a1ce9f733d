package ops

import (
	"context"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/rebuild"
)

// VerifyOptions adjust [Verify].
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

// Verification is the end of a [Verify].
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
func Verify(ctx context.Context, job *rebuild.Job, ids *hotkeys.IDSet, o VerifyOptions) (Verification, error) {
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
		err := compareEach(ctx, job, count, o.Workers, idAt, func(n int, c *Comparison) {
			done = min(done+1, ids.Len())
			o.Progress(done, done-judged)
			was, verdict := suspectAt(n), c.Verdict()
			if verdict != Matches && (verdict != KeyAbsent || !o.AllowAbsent) {
				now := suspect{was.position, uint32(xxhash.Sum64(c.Key.Value.Data))}
				if unconfirmed := read == 1 || now != was; unconfirmed && read < maxReads {
					suspects = append(suspects, now)
					return
				} else if unconfirmed && verdict == Differs {
					verdict = Changing
				}
			}
			judged++
			v.record(int(was.position), verdict, c, &o, job.Now())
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

func (v *Verification) record(rank int, verdict Verdict, c *Comparison, o *VerifyOptions, now int64) {
	v.Counts[verdict]++
	switch {
	case verdict == Matches && c.Key.Expiry() != 0 && c.Key.Expiry() <= now:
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
		finding := newFinding(c.ID, c.Key.Name, string(verdict), c.Err)
		if verdict == Differs {
			finding.Differences = c.Differences()
		}
		return finding
	})
}
