package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/itest/rig"
)

const key = "shop:1"

var expireShops = words("expire --list shops --all --json")

// heldExpire starts an expire, and returns when it has captured the key and sent its swap, which Redis has yet to see.
func heldExpire(r *rig.Rig, args ...string) (*rig.Process, *rig.Trap) {
	proxy := rig.Proxy(r.T, r.RedisURL)
	trap := proxy.HoldRequest("shorten")
	expire := r.Start(append(append(expireShops, "--redis-url", proxy.URL()), args...)...)
	trap.Await()
	return expire, trap
}

func TestExpireShortensAnUnchangedValue(t *testing.T) {
	r := shops(t, 1)
	r.Set(key, "A", time.Hour)
	expire, trap := heldExpire(r, "--grace", "1 minute")
	trap.Release()
	require.Equal(t, 1, parse(t, expire.Result(), 0).Shortened)
	require.Equal(t, "A", r.Get(key))
	require.InDelta(t, 45, r.TTL(key).Seconds(), 15)
	require.Equal(t, "expire --all --grace 1 minute", history(r)[0].Command)
}

func TestExpireDoesNotRestoreADeletedKey(t *testing.T) {
	r := shops(t, 1)
	r.Set(key, "A", time.Hour)
	expire, trap := heldExpire(r)
	r.Del(key)
	trap.Release()
	require.Equal(t, 1, parse(t, expire.Result(), 0).Superseded)
	require.Zero(t, r.Redis.Exists(t.Context(), key).Val())
}

func TestExpireSparesANewerValue(t *testing.T) {
	t.Parallel()
	for _, newer := range []string{"B", "A"} { // the same bytes, written again, are newer too
		t.Run(newer, func(t *testing.T) {
			r := shops(t, 1)
			r.Set(key, "A", time.Hour)
			expire, trap := heldExpire(r)
			r.Set(key, newer, 2*time.Hour)
			trap.Release()
			require.Equal(t, 1, parse(t, expire.Result(), 0).Superseded)
			require.Equal(t, newer, r.Get(key))
			require.Greater(t, r.TTL(key), time.Hour)
		})
	}
}

func TestManyOldExpiresLeaveTheLatestValue(t *testing.T) {
	r := shops(t, 1)
	held := map[*rig.Process]*rig.Trap{}
	for _, value := range []string{"A", "B", "C"} {
		r.Set(key, value, time.Hour)
		expire, trap := heldExpire(r)
		held[expire] = trap
	}
	r.Set(key, "D", time.Hour)
	for expire, trap := range held {
		trap.Release()
		require.Equal(t, 1, parse(t, expire.Result(), 0).Superseded)
	}
	require.Equal(t, "D", r.Get(key))
	require.Greater(t, r.TTL(key), 50*time.Minute)
}

func TestExpireTakesAnyStringWhateverTheFormat(t *testing.T) {
	r := shops(t, 6, `format = '{"no":"slots"'`)
	r.Set("shop:1", "\xac\xed\x00\x05java", 0)
	r.Set("shop:2", "", time.Hour)
	r.Set("shop:3", "soon", 50*time.Second)
	require.NoError(t, r.Redis.HSet(t.Context(), "shop:4", "a", "b").Err())
	soon := r.Redis.PExpireTime(t.Context(), "shop:3").Val()

	out := parse(t, r.Run(append(expireShops, "--grace", "1m")...), 1)
	require.Equal(t, []int{2, 1, 1, 2}, []int{out.Shortened, out.AlreadyShort, out.Foreign, out.Absent})
	require.InDelta(t, 45, r.TTL("shop:1").Seconds(), 15)
	require.InDelta(t, 45, r.TTL("shop:2").Seconds(), 15)
	require.Equal(t, soon, r.Redis.PExpireTime(t.Context(), "shop:3").Val(), "a TTL is never lengthened")
	require.EqualValues(t, -1, r.TTL("shop:4"))
}

func TestExpireDoesNotLetAFillSettleEarly(t *testing.T) {
	r := shops(t, 1)
	store, ctx := casscript.New(r.Redis), t.Context()
	life := casscript.ProvisionalLife.Milliseconds()
	fill := casscript.Change{Key: key, Action: casscript.Fill, Value: []byte("A"), Time: life}
	filled := casscript.Snapshot{ExpireAt: store.Swap(ctx, []casscript.Change{fill})[0].ExpireAt}
	settleAt, _ := filled.SettleAt(filled.ExpireAt-life, life)

	const grace = 15 * time.Second
	require.Equal(t, 1, parse(t, r.Run(append(expireShops, "--grace", grace.String())...), 0).Shortened)
	after := store.Capture(ctx, []string{key})[0]
	now, err := store.Now(ctx)
	require.NoError(t, err)
	_, provisional := after.SettleAt(now, life)
	require.True(t, provisional, "it must stay a fill, which is never kept as a last good value")
	require.LessOrEqual(t, after.ExpireAt, now+grace.Milliseconds())
	require.GreaterOrEqual(t, after.ExpireAt+casscript.MarkSpan-grace.Milliseconds(), settleAt, "its expiry changed while it was young")
}
