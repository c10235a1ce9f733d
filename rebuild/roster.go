package rebuild

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
)

// Roster keeps the ids of a list, or of one of its shards, and reads them again
// only when they may have changed. It is for one goroutine at a time.
type Roster struct {
	engine        *Engine
	shard, shards int

	registered *hotkeys.IDSet // from hot_keys
	revision   string
	queried    *hotkeys.IDSet // from ids_query
	query      string
	queryAt    time.Time // when it is next run
	queryErr   error
	all        *hotkeys.IDSet
}

// Roster returns an empty roster for one shard of so many.
func (e *Engine) Roster(shard, shards int) *Roster {
	return &Roster{engine: e, shard: shard, shards: shards}
}

// IDs returns all of a list's ids, hottest first.
func (e *Engine) IDs(ctx context.Context, list hotkeys.List) (*hotkeys.IDSet, error) {
	return e.Roster(0, 1).Update(ctx, list)
}

// ShardOf returns the shard that an id belongs to.
func ShardOf(id []byte, shards int) int {
	if shards <= 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE(id) % uint32(shards))
}

const (
	longestIDsQueryPause = time.Minute
	idsQueryRetry        = 5 * time.Second
)

// Stale reports whether Update has anything to read.
func (r *Roster) Stale(list hotkeys.List) bool {
	return r.all == nil || r.revision != list.IDsRevision || r.queryStale(list)
}

// Complete reports whether the ids are all there: ids_query, if any, has succeeded at least once.
func (r *Roster) Complete() bool { return r.all != nil && (r.query == "" || r.queried != nil) }

func (r *Roster) queryStale(list hotkeys.List) bool {
	return r.query != list.IDsQuery || r.query != "" && time.Now().After(r.queryAt)
}

// Update returns the ids: those of ids_query, then the rest of hot_keys. It
// returns the same set for as long as they stay the same. If only ids_query
// fails, its last result stands, and the set comes with the error.
func (r *Roster) Update(ctx context.Context, list hotkeys.List) (*hotkeys.IDSet, error) {
	if list.KeyPattern.Single() {
		var err error
		r.revision = list.IDsRevision
		if r.all == nil {
			r.all, err = hotkeys.IDSetOf("")
		}
		return r.all, err
	}
	if r.registered == nil || r.revision != list.IDsRevision {
		ids := hotkeys.NewIDSet(list.IDCount / max(1, r.shards))
		if err := r.engine.readRegistered(ctx, list, r.ofShard(ids.AddNew)); err != nil {
			return nil, err
		}
		r.registered, r.revision, r.all = ids, list.IDsRevision, nil
	}
	if r.queryStale(list) {
		r.runQuery(ctx, list)
	}
	if r.all == nil {
		all, err := hotkeys.Union(r.queried, r.registered)
		if err != nil {
			return nil, &BrokenError{Cause: err}
		}
		r.all = all
	}
	return r.all, r.queryErr
}

// manyIDs is a list that takes long enough to read for it to matter.
const manyIDs = 50_000

// readRegistered lets one large read run at a time, so that the shards of a
// list do not take every connection, and gives up on a connection that has died.
func (e *Engine) readRegistered(ctx context.Context, list hotkeys.List, visit func([]byte) error) error {
	if list.IDCount >= manyIDs {
		e.largeRead.Lock()
		defer e.largeRead.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second+time.Duration(list.IDCount)*10*time.Microsecond)
	defer cancel()
	return e.Registry.EachID(ctx, list.Name, visit)
}

func (r *Roster) runQuery(ctx context.Context, list hotkeys.List) {
	ids := hotkeys.NewIDSet(0)
	r.query, r.queryErr = list.IDsQuery, nil
	if r.query != "" {
		r.queryErr = r.engine.Source.EachID(ctx, r.query, r.ofShard(ids.Add))
	}
	if r.queryErr != nil {
		r.queryAt = time.Now().Add(idsQueryRetry)
		return
	}
	r.queryAt = time.Now().Add(min(max(list.TTL/2, time.Second), longestIDsQueryPause))
	if r.queried == nil || !r.queried.Equal(ids) {
		r.queried, r.all = ids, nil
	}
}

func (r *Roster) ofShard(add func([]byte) error) func([]byte) error {
	return func(id []byte) error {
		if ShardOf(id, r.shards) != r.shard {
			return nil
		}
		return add(id)
	}
}
