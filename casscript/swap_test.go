package casscript_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/itest/rig"
)

// modelKey is what one key must hold.
type modelKey struct {
	value    []byte
	expireAt int64
}

func randomBytes(random *rand.Rand, n int) []byte {
	value := make([]byte, n)
	for i := range value {
		value[i] = "0123456789\x00\xff{"[random.IntN(13)]
	}
	return value
}

// nearby is value with a run of it changed, which is what a patch is for.
func nearby(random *rand.Rand, value []byte) []byte {
	edited := append([]byte{}, value...)
	from := random.IntN(len(value) + 1)
	copy(edited[from:], randomBytes(random, random.IntN(40)))
	return edited
}

// TestSwapAgreesWithAModel mixes every action, flag and size in one batch, and
// lets an application change a third of the keys after the capture.
func TestSwapAgreesWithAModel(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*testing.T) redis.UniversalClient{
		"single":  func(t *testing.T) redis.UniversalClient { return rig.Redis(t).Client() },
		"cluster": func(t *testing.T) redis.UniversalClient { return rig.Cluster(t, 0).Client() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rdb, ctx, random := connect(t), t.Context(), rand.New(rand.NewPCG(1, 2))
			store, hour := casscript.New(rdb), time.Now().Add(time.Hour).UnixMilli()
			keys, model := make([]string, 2500), make([]modelKey, 2500)
			pipe := rdb.Pipeline()
			write := func(i int, key modelKey) {
				if model[i] = key; key.expireAt == casscript.Absent {
					pipe.Del(ctx, keys[i])
				} else if pipe.Set(ctx, keys[i], key.value, 0); key.expireAt > 0 {
					pipe.PExpireAt(ctx, keys[i], time.UnixMilli(key.expireAt))
				}
			}
			flush := func() {
				_, err := pipe.Exec(ctx)
				require.NoError(t, err)
			}
			for i := range keys {
				keys[i] = fmt.Sprint("key:", i)
				expireAt := []int64{casscript.Absent, casscript.NoExpiry, hour, hour}[random.IntN(4)]
				write(i, modelKey{randomBytes(random, []int{0, random.IntN(900), random.IntN(9000)}[random.IntN(3)]+random.IntN(18)), expireAt})
			}
			flush()

			changes, applies := make([]casscript.Change, len(keys)), make([]bool, len(keys))
			for i, snap := range store.Capture(ctx, keys) {
				require.NoError(t, snap.Err)
				changes[i] = randomChange(random, keys[i], snap, hour)
				switch meddling := random.IntN(9); {
				case meddling == 0:
					write(i, modelKey{append(bytes.Clone(snap.Value), '0'), hour})
					applies[i] = snap.ExpireAt == hour && changes[i].Guard == casscript.SameExpiry
				case meddling == 1 && snap.Present():
					write(i, modelKey{expireAt: casscript.Absent})
				case meddling == 2 && snap.Present():
					write(i, modelKey{snap.Value, hour + 1})
					applies[i] = changes[i].Guard == casscript.SameValue
				default:
					applies[i] = true
				}
			}
			flush()

			results := store.Swap(ctx, changes)
			for i, snap := range store.Capture(ctx, keys) {
				want, outcome := model[i], casscript.Refused
				if applies[i] {
					want, outcome = applied(changes[i], want, results[i]), casscript.Applied
				}
				require.Equal(t, outcome, results[i].Outcome, "%+v", changes[i])
				require.Equal(t, want.expireAt, snap.ExpireAt, "%+v", changes[i])
				if snap.Present() {
					require.Equal(t, string(want.value), string(snap.Value), "%+v", changes[i])
				}
			}
		})
	}
}

func randomChange(random *rand.Rand, key string, snap casscript.Snapshot, hour int64) casscript.Change {
	change := casscript.Change{
		Key: key, Before: snap, Guard: casscript.Guard(random.IntN(3)), Renew: random.IntN(2) == 0,
		Time: []int64{casscript.NoExpiry, casscript.KeepTTL, hour + 5, hour - 500 + random.Int64N(1000)}[random.IntN(4)],
	}
	switch choice := random.IntN(6); {
	case !snap.Present():
		change.Guard, change.Action, change.Value, change.Time = casscript.SameValue, casscript.Fill, randomBytes(random, 30), 30_000
	case choice == 0:
		change.Action = casscript.Delete
	case choice == 1:
		change.Action = casscript.Expire
	case choice == 2:
		change.Value = randomBytes(random, random.IntN(600))
	default:
		change.Value = nearby(random, snap.Value)
	}
	return change
}

func applied(change casscript.Change, before modelKey, result casscript.Result) modelKey {
	if change.Action == casscript.Expire {
		change.Value = before.value
	}
	switch {
	case change.Action == casscript.Fill:
		return modelKey{change.Value, result.ExpireAt}
	case change.Action == casscript.Delete:
		return modelKey{expireAt: casscript.Absent}
	case change.Time == casscript.KeepTTL,
		change.Renew && change.Time > 0 && (before.expireAt == casscript.NoExpiry || before.expireAt > change.Time):
		return modelKey{change.Value, before.expireAt}
	default:
		return modelKey{change.Value, change.Time}
	}
}

func TestAnotherTypeIsSeenAndSpared(t *testing.T) {
	t.Parallel()
	rdb, ctx := rig.Redis(t).Client(), t.Context()
	store, keys := casscript.New(rdb), []string{"absent", "hash", "string"}
	require.NoError(t, rdb.HSet(ctx, "hash", "a", "b").Err())
	require.NoError(t, rdb.Set(ctx, "string", "", 0).Err())
	for _, snaps := range [][]casscript.Snapshot{store.Capture(ctx, keys), store.CaptureValues(ctx, keys)} {
		require.False(t, snaps[0].Present())
		require.ErrorIs(t, snaps[1].Err, casscript.ErrNotString)
		require.True(t, snaps[2].Present() && snaps[2].Err == nil)
	}

	results := store.Swap(ctx, []casscript.Change{
		{Key: "hash", Value: []byte("x"), Time: casscript.NoExpiry},
		{Key: "string", Value: []byte("x"), Time: casscript.NoExpiry},
	})
	require.Equal(t, []casscript.Result{{Outcome: casscript.Refused}, {Outcome: casscript.Applied}}, results)
	fill := store.Swap(ctx, []casscript.Change{{Key: "hash", Action: casscript.Fill, Value: []byte("x"), Time: 1000}})
	require.Equal(t, casscript.Refused, fill[0].Outcome)
	require.Equal(t, "hash", rdb.Type(ctx, "hash").Val())
}

func TestFillEndsOnTheGrainWithinItsLife(t *testing.T) {
	t.Parallel()
	rdb, ctx := rig.Redis(t).Client(), t.Context()
	before := rdb.Time(ctx).Val().UnixMilli()
	filled := casscript.New(rdb).Swap(ctx, []casscript.Change{{Key: "key", Action: casscript.Fill, Value: []byte("x"), Time: 30_000}})[0]
	require.Zero(t, filled.ExpireAt%casscript.FillGrain)
	require.Greater(t, filled.ExpireAt, before+30_000-casscript.FillGrain)
	require.LessOrEqual(t, filled.ExpireAt, rdb.Time(ctx).Val().UnixMilli()+30_000)
}
