package rig

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/board"
)

// Rename gives every shop a new name, in the database alone.
func (r *Rig) Rename(name string) {
	r.T.Helper()
	r.Exec("UPDATE shop SET name = $1", name)
}

// AllNamed reports whether each key holds a shop of that name.
func (r *Rig) AllNamed(keys []string, name string) bool {
	return !slices.ContainsFunc(r.Envelopes(keys...), func(e Envelope) bool { return e.Name() != name })
}

// AwaitSettled waits until shop:1 to shop:n are present and no longer
// provisional. The list's hard TTL must be over a minute.
func (r *Rig) AwaitSettled(n int) {
	r.T.Helper()
	keys := ShopKeys(n)
	r.Await("the fills to settle", func() bool {
		for len(keys) > 0 && r.TTL(keys[0]) > time.Minute {
			keys = keys[1:]
		}
		return len(keys) == 0
	})
}

// ShardReport returns the last report of one shard, which is empty if it cannot be read.
func (r *Rig) ShardReport(list string, shard int) board.Report {
	reports, err := board.New(r.Redis, board.DefaultPrefix).Reports(r.T.Context(), []board.Shard{{List: list, Index: shard}})
	if err != nil {
		return board.Report{}
	}
	return reports[0]
}

// LockHolder returns the name of the replica that has a shard's lock, or "".
func (r *Rig) LockHolder(list string, shard int) string {
	const tokenLength = 22 // redislock's
	value := r.Get(board.New(r.Redis, board.DefaultPrefix).LockKey(board.Shard{List: list, Index: shard}))
	return value[min(tokenLength, len(value)):]
}

// Throughout checks again and again, for that long, something that must stay true.
func (r *Rig) Throughout(length time.Duration, what string, holds func() bool) {
	r.T.Helper()
	for end, polls := time.Now().Add(length), time.Tick(100*time.Millisecond); time.Now().Before(end); <-polls {
		require.True(r.T, holds(), what)
	}
}

// Running reports whether the process has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.Done():
		return false
	default:
		return true
	}
}
