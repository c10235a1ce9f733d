package scheduler

import (
	"cmp"
	"slices"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
)

// shareOf is how many of the shards a replica should run. The remainder goes to
// those who hold the most already, so that as few locks as possible move.
func shareOf(id string, replicas []coord.Replica, shards int) int {
	able := slices.DeleteFunc(slices.Clone(replicas), func(r coord.Replica) bool { return !r.Able })
	outage := len(able) == 0
	if outage {
		able = slices.Clone(replicas)
	}
	slices.SortFunc(able, func(a, b coord.Replica) int {
		return cmp.Or(cmp.Compare(b.Held, a.Held), cmp.Compare(a.ID, b.ID))
	})
	rank := slices.IndexFunc(able, func(r coord.Replica) bool { return r.ID == id })
	if rank < 0 {
		return 0
	}
	share := (shards + len(able) - 1 - rank) / len(able)
	if outage { // only those who have read the ids can keep the values alive
		return max(share, able[rank].Held)
	}
	return share
}

// mixed orders shards by how well each goes with those before it and those
// held: one of each list in turn, so that a split list spreads over the replicas.
func mixed(shards, held []coord.Shard, lists map[coord.Shard]hotkeys.List) []coord.Shard {
	count, turn := map[string]int{}, map[coord.Shard]int{}
	for _, shard := range slices.Concat(held, shards) {
		turn[shard] = count[shard.List]
		count[shard.List]++
	}
	return slices.SortedStableFunc(slices.Values(shards), func(a, b coord.Shard) int {
		return cmp.Or(cmp.Compare(turn[a], turn[b]), cmp.Compare(lists[b].Shards, lists[a].Shards))
	})
}
