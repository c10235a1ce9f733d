package casscript_test

import (
	"math/rand/v2"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestLeaseKeySharesItsKeysSlot(t *testing.T) {
	t.Parallel()
	cluster := rig.Cluster(t, 0)
	keys := []string{"", "shop:1", "user:{7}:profile", "a{}b", "a{}{b}", "a}b", "a{b", "{{a}}", "}{a}", "{a}{b}", "店:\xff}"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		key := make([]byte, random.IntN(8))
		for i := range key {
			key[i] = "{}ab:"[random.IntN(5)]
		}
		keys = append(keys, string(key))
	}
	owners := map[string]string{}
	for _, key := range keys {
		lease := casscript.LeaseKey(key)
		require.Equal(t, cluster.Slot(key), cluster.Slot(lease), "%q and %q", key, lease)
		if owner, taken := owners[lease]; taken {
			require.Equal(t, owner, key, "two keys share a lease")
		}
		owners[lease] = key
	}
}

func TestLeaseKeyMatchesNoKeyPattern(t *testing.T) {
	for pattern, key := range map[string]string{"shop:*": "shop:1", "*:shop": "1:shop", "{*}:shop": "{1}:shop"} {
		matches, err := path.Match(pattern, casscript.LeaseKey(key))
		require.NoError(t, err)
		require.False(t, matches, pattern)
	}
}

func TestLeaseGuardsTheSwap(t *testing.T) {
	t.Parallel()
	ctx, rdb := t.Context(), rig.Redis(t).Client()
	store := casscript.New(rdb)
	keys := []string{"kept", "invalidated", "lapsed", "written", "present"}
	require.NoError(t, rdb.Set(ctx, "present", "old", 0).Err())
	holder, rival := store.NewLease(), store.NewLease()
	for range 2 { // as when go-redis resends the command
		for _, claim := range holder.Acquire(ctx, keys, time.Minute) {
			require.Equal(t, casscript.Claim{Held: true}, claim)
		}
	}
	require.Equal(t, []casscript.Claim{{}}, rival.Acquire(ctx, keys[:1], time.Minute))
	rival.Release(ctx, keys)

	require.NoError(t, store.Invalidate(ctx, []string{"invalidated"}))
	require.NoError(t, rdb.Del(ctx, casscript.LeaseKey("lapsed")).Err())
	require.True(t, rival.Acquire(ctx, []string{"lapsed"}, time.Minute)[0].Held)
	require.NoError(t, rdb.Set(ctx, "written", "theirs", 0).Err())

	var changes []casscript.Change
	for _, key := range keys[:4] {
		changes = append(changes, casscript.Change{Key: key, Action: casscript.Fill, Value: []byte("ours"), Time: 30_000})
	}
	changes = append(changes, casscript.Change{
		Key: "present", Action: casscript.Set, Before: store.Capture(ctx, keys[4:])[0], Guard: casscript.SameValueAndExpiry,
		Value: []byte("ours"), Time: casscript.NoExpiry,
	})
	var outcomes []casscript.Outcome
	var values []string
	for i, result := range holder.Swap(ctx, changes) {
		outcomes, values = append(outcomes, result.Outcome), append(values, rdb.Get(ctx, keys[i]).Val())
	}
	require.Equal(t, []casscript.Outcome{casscript.Applied, casscript.Refused, casscript.Refused, casscript.Refused, casscript.Applied}, outcomes)
	require.Equal(t, []string{"ours", "", "", "theirs", "ours"}, values)
	require.Equal(t, []string{casscript.LeaseKey("lapsed")}, rdb.Keys(ctx, "preheatd:*").Val(), "only the rival's lease is left")
}
