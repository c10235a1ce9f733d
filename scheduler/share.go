package scheduler

import (
	"cmp"
	"slices"

	"github.com/preheatd/preheatd/internal/board"
)

// shareOf is how many of the shards a replica should run. The remainder goes to
// those who hold the most already, so that as few locks as possible move.
func shareOf(id string, replicas []board.Replica, shards int) int {
	able := slices.DeleteFunc(slices.Clone(replicas), func(r board.Replica) bool { return !r.Able })
	if len(able) == 0 {
		able = slices.Clone(replicas) // Postgres is down for all, and someone must keep the values alive
	}
	slices.SortFunc(able, func(a, b board.Replica) int {
		return cmp.Or(cmp.Compare(b.Held, a.Held), cmp.Compare(a.ID, b.ID))
	})
	rank := slices.IndexFunc(able, func(r board.Replica) bool { return r.ID == id })
	if rank < 0 {
		return 0
	}
	return (shards + len(able) - 1 - rank) / len(able)
}
