package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// Diagnosis is one key, its row, and what stands between them. A nil field is unknown or does not apply.
type Diagnosis struct {
	Key        string    `json:"key"`
	List       string    `json:"list"`
	ID         string    `json:"id"`
	Registered *bool     `json:"registered"`
	Runner     string    `json:"runner"`
	Now        time.Time `json:"now"` // Redis's

	State         string       `json:"state"`
	Value         *ops.Excerpt `json:"value"`
	Writer        string       `json:"writer,omitempty"`
	LogicalExpiry *time.Time   `json:"logical_expiry"`
	RedisExpiry   *time.Time   `json:"redis_expiry"`
	NextDue       *time.Time   `json:"next_due"`

	Verdict     ops.Verdict      `json:"verdict"`
	Row         *ops.Excerpt     `json:"row"`
	Differences []ops.Difference `json:"differences"`

	Reasons []Reason `json:"reasons"`

	kind policy.Kind
	due  int64
}

// Reason is one cause, as a code for scripts and in words.
type Reason struct {
	Code string `json:"code"`
	Text string `json:"text"`
}

func (d *Diagnosis) because(code, format string, args ...any) {
	d.Reasons = append(d.Reasons, Reason{Code: code, Text: fmt.Sprintf(format, args...)})
}

// statePresent is the state of a string that no format was tried on.
const statePresent = "present"

// RedisSide is all that can be said of a key without a list. It is nil if Redis cannot be read.
func RedisSide(ctx context.Context, store *casscript.Store, key string) (*Diagnosis, error) {
	now, err := store.Now(ctx)
	if err != nil {
		return nil, err
	}
	d := &Diagnosis{Key: key, Now: *timeOf(now), Differences: []ops.Difference{}, Reasons: []Reason{}}
	stored := store.Capture(ctx, []string{key})[0]
	switch {
	case errors.Is(stored.Err, casscript.ErrNotString):
		d.State = policy.KindForeign.String()
	case stored.Err != nil:
		return nil, stored.Err
	case stored.Present():
		d.State = statePresent
	default:
		d.State = policy.KindAbsent.String()
	}
	d.noteStored(stored)
	return d, nil
}

func (d *Diagnosis) noteStored(stored casscript.Snapshot) {
	d.Value, d.RedisExpiry = ops.Current(stored), nil
	if stored.HasTTL() {
		d.RedisExpiry = timeOf(stored.ExpireAt)
	}
}

func timeOf(millis int64) *time.Time {
	if millis <= 0 {
		return nil
	}
	// JSON cannot spell a later year.
	lastSpellable := time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC).UnixMilli()
	return new(time.UnixMilli(min(millis, lastSpellable)).UTC())
}

// Key diagnoses a key. With an error, the diagnosis is as much as could be found out, or nil.
func Key(ctx context.Context, engine *rebuild.Engine, key string) (*Diagnosis, error) {
	d, err := RedisSide(ctx, engine.Store, key)
	if err != nil {
		return nil, err
	}
	lists, err := engine.Registry.Lists(ctx)
	if err != nil {
		return d, err
	}
	lists = slices.DeleteFunc(lists, func(l hotkeys.List) bool {
		id, fits := l.KeyPattern.ID(key)
		return !fits || len(id) > hotkeys.MaxIDBytes
	})
	if len(lists) == 0 {
		return d, fmt.Errorf("no list's key pattern fits %q", key)
	}
	list, registered, membersErr := chooseList(ctx, engine, lists, key)
	d.List, d.Registered = list.Name, registered
	d.ID, _ = list.KeyPattern.ID(key)

	uncapped := list
	uncapped.MaxKeysPerSecond = 0 // one row must not queue behind the backlog that it explains
	job, err := engine.Job(uncapped)
	if err != nil {
		d.because("broken", "The list is broken, so it is skipped: %v.", err)
		return d, fmt.Errorf("list %q: %w", list.Name, err)
	}
	comparisons, loadErr := ops.Compare(ctx, job, []string{d.ID})
	c := &comparisons[0]
	d.noteComparison(c, loadErr, job.Rows.Source.Shape(), job.Now())
	reportErr := d.explain(ctx, engine.Coord, list, c)
	if c.Outcome == policy.Failed {
		loadErr = c.Err
	}
	return d, cmp.Or(loadErr, membersErr, reportErr)
}

// chooseList prefers a list that has the key's id, and then the most specific pattern.
func chooseList(ctx context.Context, engine *rebuild.Engine, lists []hotkeys.List, key string) (_ hotkeys.List, registered *bool, failure error) {
	slices.SortStableFunc(lists, func(a, b hotkeys.List) int { return b.KeyPattern.Specificity() - a.KeyPattern.Specificity() })
	// hot_keys is quick to ask, so every list's goes before any ids_query.
	for _, withQuery := range []bool{false, true} {
		for i, list := range lists {
			if !withQuery {
				list.IDsQuery = ""
			} else if list.IDsQuery == "" {
				continue
			}
			id, _ := list.KeyPattern.ID(key)
			ids, _ := hotkeys.IDSetOf(id) // its length has been checked
			members, err := engine.IDs.Members(ctx, list, ids)
			if members.Count > 0 {
				return lists[i], new(true), nil
			}
			failure = cmp.Or(failure, err)
		}
	}
	if failure != nil {
		return lists[0], nil, failure
	}
	return lists[0], new(false), nil
}

func (d *Diagnosis) noteComparison(c *ops.Comparison, loadErr error, shape format.Shape, now int64) {
	d.Verdict, d.Row = c.Verdict(), ops.ExcerptOf(c.Data)
	if loadErr != nil {
		d.Verdict = ops.Unverified
	}
	if d.Verdict == ops.Differs {
		d.Differences = append(d.Differences, c.Differences()...)
	}
	if c.Key.Kind == policy.KindUnknown {
		return
	}
	// This is how a runner would find the key, if it were on time so far.
	var memory policy.Memory
	memory.Inherit(&c.Key, now)
	memory.Observe(&c.Key, now)
	if c.Outcome == policy.Missing && d.Verdict == ops.Matches && c.Key.Stored.Present() && !memory.Pending() {
		memory.Decide(&c.Key, policy.IfDue, policy.Read{Shape: shape, At: now}, now, new([]byte)) // which knows a marker
	}
	if d.kind, d.due = memory.Kind(), memory.Due(&c.Key, now); c.Outcome == policy.Foreign {
		d.kind = policy.KindForeign
	} else {
		d.LogicalExpiry = timeOf(c.Key.Expiry())
	}
	d.noteStored(c.Key.Stored)
	d.State = d.kind.String()
	d.Writer = map[format.Writer]string{format.Application: "an application", format.Preheatd: "preheatd"}[c.Key.Value.Writer]
}
