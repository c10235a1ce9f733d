package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/policy"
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
	r := shops(t, 1, "format = 'raw', value_column = 'name'", rig.GatedShops)
	fill := casscript.Change{Key: key, Action: casscript.Fill, Value: []byte("A"), Time: policy.FillLife.Milliseconds()}
	casscript.New(r.Redis).Swap(t.Context(), []casscript.Change{fill})
	require.Equal(t, 1, parse(t, r.Run(append(expireShops, "--grace", "25s")...), 0).Shortened)

	gate := r.Gate("preheatd")
	warm := r.Start("warm", "--list", "shops")
	gate.Await()
	r.Rename("new")
	gate.Step()
	r.Await("the first write", func() bool { return r.Get(key) == "old" })
	require.LessOrEqual(t, r.TTL(key), 25*time.Second, "that read was too early to settle it")
	gate.Open()
	warm.Succeed()
	require.Equal(t, "new", r.Get(key))
}
