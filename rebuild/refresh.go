package rebuild

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
)

// refresh is one batch on its way. The next uses its slices again.
type refresh struct {
	job   *Job
	tasks []Task
	batch Batch

	keys   []policy.Key
	readAt int64
	wanted []int // positions of the keys that are still on their way to a write
	ids    []string
	data   []byte
	values []byte
	// One of each for every wanted key, once the rows are there.
	decisions []policy.Decision
	changes   []casscript.Change
}

var refreshes = sync.Pool{New: func() any { return new(refresh) }}

// Refresh captures, loads and swaps one batch, with a task for each id. It updates the tasks.
func (j *Job) Refresh(ctx context.Context, ids []string, tasks []Task) Batch {
	r := refreshes.Get().(*refresh)
	defer refreshes.Put(r)
	r.job, r.tasks, r.batch = j, tasks, Batch{Results: make([]Result, len(ids))}
	r.capture(ctx, ids)
	if watched := r.plan(ids); len(r.wanted) > 0 {
		j.store.Watch(ctx, watched, func(watch *casscript.Watch) { r.loadAndSwap(ctx, watch) })
	}

	now, results := j.store.EstimateNow(), r.batch.Results
	for i := range tasks {
		tasks[i].Advance(&r.keys[i], &results[i], len(ids), now)
	}
	// A batch in which Redis failed every key is an outage, not a set of bad ids.
	if r.batch.Err == nil && len(ids) > 0 && !slices.ContainsFunc(results, func(r Result) bool { return !r.Transient }) {
		r.batch.Err = results[0].Err
	}
	return r.batch
}

var postponed = Result{Outcome: policy.Retry, Err: load.ErrPostponed}

func (r *refresh) capture(ctx context.Context, ids []string) {
	rules, store := r.job.Rules, r.job.store
	names, snaps := r.job.Keys.Capture(ctx, ids, !rules.ExpiryInValue())
	r.keys, r.wanted, r.ids = r.keys[:0], r.wanted[:0], r.ids[:0]
	now := store.EstimateNow()
	for i, snap := range snaps {
		if r.keys = append(r.keys, rules.Classify(names[i], snap)); r.keys[i].NeedsRedisExpiry(r.tasks[i].Mode, now) {
			r.wanted, r.ids = append(r.wanted, i), append(r.ids, names[i])
		}
	}
	for n, snap := range store.Expiries(ctx, r.ids) {
		if k := &r.keys[r.wanted[n]]; snap.Err == nil && snap.Present() {
			k.Stored.ExpireAt = snap.ExpireAt
		} else {
			*k = rules.Classify(k.Name, snap)
		}
	}
	for i := len(snaps); i < len(ids); i++ {
		r.keys, r.batch.Results[i] = append(r.keys, policy.Key{}), postponed
	}
	r.readAt = store.EstimateNow()
}

// plan picks the keys to load, and returns those of them that must be watched meanwhile.
func (r *refresh) plan(ids []string) (watched []string) {
	r.wanted, r.ids = r.wanted[:0], r.ids[:0]
	for i := range r.keys {
		k, t, result := &r.keys[i], &r.tasks[i], &r.batch.Results[i]
		if result.Outcome == policy.Retry {
			break // and so were the rest
		}
		if r.job.observe(t, k, r.readAt); t.Mode == policy.Reload && t.Rewritten() {
			t.Mode = policy.IfDue // or a busy key would keep the reload from ending
		}
		outcome, wanted := t.Plan(k, t.Mode, r.readAt)
		switch {
		case outcome == policy.Failed:
			*result = failure(k.Err, !errors.Is(k.Err, errOwnKey))
		case outcome == policy.Foreign:
			*result = Result{Outcome: outcome, Err: k.Err}
		case !wanted:
			result.Outcome = outcome
		case t.WantsWatch() && len(watched) == casscript.KeysPerWatch:
			*result = postponed
		default:
			if r.wanted, r.ids = append(r.wanted, i), append(r.ids, ids[i]); t.WantsWatch() {
				watched = append(watched, k.Name)
			}
		}
	}
	return watched
}

func (j *Job) observe(t *Task, k *policy.Key, now int64) {
	if k.Kind != policy.KindUnknown {
		t.Inherit(k, j.ReadUntil.Load())
		t.Observe(k, now)
	}
}

func (r *refresh) loadAndSwap(ctx context.Context, watch *casscript.Watch) {
	r.data = r.data[:0]
	rows, err := r.job.Rows.Load(ctx, r.ids, &r.data, &r.batch.Cost)
	if err == nil {
		err = ctx.Err() // the list was edited, or the lock lost, while the query ran
	}
	if r.batch.Err = err; err != nil {
		for _, i := range r.wanted {
			r.batch.Results[i] = failure(err, true)
		}
		return
	}
	r.decide(rows, watch != nil)
	swapped := watch.Swap(ctx, r.changes, r.job.store.Swap)
	now := r.job.store.EstimateNow()
	for n, result := range swapped {
		i := r.wanted[n]
		outcome := r.tasks[i].Record(&r.keys[i], &r.decisions[n], result, now)
		r.batch.Results[i] = Result{Outcome: outcome, Err: result.Err, Transient: outcome == policy.Failed, refused: result.Outcome == casscript.Refused}
	}
}

// decide leaves as wanted the keys that have a change.
func (r *refresh) decide(rows []load.Row, watching bool) {
	now, shape, counters := r.job.store.EstimateNow(), r.job.Rows.Source.Shape(), r.job.counters()
	loaded := r.wanted
	r.wanted, r.values, r.decisions, r.changes = r.wanted[:0], r.values[:0], r.decisions[:0], r.changes[:0]
	for n, i := range loaded {
		t, result := &r.tasks[i], &r.batch.Results[i]
		if err := rows[n].Err; err != nil {
			if *result = failure(err, false); errors.Is(err, load.ErrPostponed) {
				*result = postponed
			}
			continue
		}
		read := policy.Read{Data: rows[n].Data, Shape: shape, At: r.readAt, Watching: policy.WatchingOf(t.WantsWatch(), watching), Counters: counters}
		decision := t.Decide(&r.keys[i], t.Mode, read, now, &r.values)
		if *result = (Result{Outcome: decision.Outcome, Err: decision.Err}); decision.Writes() {
			r.wanted, r.decisions, r.changes = append(r.wanted, i), append(r.decisions, decision), append(r.changes, decision.Change)
		}
	}
}
