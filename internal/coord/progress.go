package coord

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
)

// Epoch is what a shard's keys are valid for. When a new epoch outdates the
// last, every key is reloaded, due or not.
type Epoch struct {
	Definition string   `json:"definition"` // of the list
	Masters    []string `json:"masters"`    // as Coord.Masters gives them
	Request    string   `json:"request"`    // the latest RequestReload
}

// Outdates reports whether keys loaded under old must be loaded again. A master
// that has gone may have taken acknowledged writes with it; a new one beside
// the old has not.
func (e Epoch) Outdates(old Epoch) bool {
	return e.Definition != old.Definition || e.Request != "" && e.Request != old.Request ||
		slices.ContainsFunc(old.Masters, func(id string) bool { return !slices.Contains(e.Masters, id) })
}

// Progress is what one runner of a shard leaves for the next.
type Progress struct {
	Loaded Epoch `json:"loaded"` // the last epoch whose reload was finished
	// ReadUntil is the moment up to which every key has had the reads of its phases; 0 if it is not known.
	ReadUntil int64 `json:"read_until"`
	// WithoutCounters is for how many milliseconds runners have seen no counter.
	WithoutCounters int64 `json:"without_counters"`
	// Validated is the last definition that passed the checks on a new or edited list.
	Validated string `json:"vetted"`
}

// Progress returns what the shard's runners have left, if anything. The failover
// that calls for a reload may also have taken that record. Then it is this
// process's own last one, or, not found, just the masters that it first saw.
func (b *Coord) Progress(ctx context.Context, s Shard) (progress Progress, found bool, err error) {
	found, err = getJSON(b.rdb.Get(ctx, b.progressKey(s)), &progress)
	if found || err != nil {
		return progress, found, err
	}
	if own, ok := b.published.Load(s); ok {
		return own.(Progress), true, nil
	}
	return Progress{Loaded: Epoch{Masters: b.watch.firstMasters()}}, false, nil
}

// RequestReload makes every key of the list due, in whichever daemons run it.
func (b *Coord) RequestReload(ctx context.Context, list string) error {
	err := b.rdb.HSet(ctx, b.reloadsKey(), list, rand.Text()).Err()
	return failed(fmt.Sprintf("request a reload of list %q in Redis", list), err)
}

// ReloadRequests returns the latest request of each list that has had one.
func (b *Coord) ReloadRequests(ctx context.Context) (map[string]string, error) {
	requests, err := b.rdb.HGetAll(ctx, b.reloadsKey()).Result()
	return requests, failed("read reload requests from Redis", err)
}
