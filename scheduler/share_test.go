package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
)

func sharesOf(shards int, replicas ...coord.Replica) (shares []int) {
	for _, replica := range replicas {
		shares = append(shares, shareOf(replica.ID, replicas, shards))
	}
	return shares
}

func TestShareOf(t *testing.T) {
	able := func(id string, held int) coord.Replica { return coord.Replica{ID: id, Held: held, Able: true} }
	unable := func(id string, held int) coord.Replica { return coord.Replica{ID: id, Held: held} }

	require.Equal(t, []int{0, 1}, sharesOf(1, able("a", 0), able("b", 1)), "a newcomer takes no lock that it need not")
	require.Equal(t, []int{2, 1}, sharesOf(3, able("a", 0), able("b", 0)))
	require.Equal(t, []int{0, 4}, sharesOf(4, unable("a", 4), able("b", 0)))
	require.Equal(t, []int{4, 2}, sharesOf(4, unable("a", 4), unable("b", 0)), "nobody lets go during an outage")
	require.Zero(t, shareOf("gone", []coord.Replica{able("a", 0)}, 4))
	require.Zero(t, shareOf("gone", nil, 4))
}

func TestSharesAreEvenCompleteAndStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		shards, replicas := random.IntN(30), make([]coord.Replica, 1+random.IntN(8))
		for i := range replicas {
			replicas[i] = coord.Replica{ID: fmt.Sprint(i), Held: random.IntN(10), Able: true}
		}
		shares, sum := sharesOf(shards, replicas...), 0
		for i, share := range shares {
			replicas[i].Held, sum = share, sum+share
		}
		require.Equal(t, shards, sum)
		require.LessOrEqual(t, slices.Max(shares)-slices.Min(shares), 1)
		require.Equal(t, shares, sharesOf(shards, replicas...))
	}
}

func TestMixedTakesOneShardOfEachListInTurn(t *testing.T) {
	split, whole := coord.ShardsOf("split", 3), coord.Shard{List: "whole"}
	lists := map[coord.Shard]hotkeys.List{whole: {Shards: 1}}
	for _, shard := range split {
		lists[shard] = hotkeys.List{Shards: 3}
	}
	require.Equal(t, []coord.Shard{split[0], whole, split[1], split[2]}, mixed(append([]coord.Shard{whole}, split...), nil, lists))
	require.Equal(t, []coord.Shard{whole, split[1]}, mixed([]coord.Shard{split[1], whole}, split[:1], lists))
}
