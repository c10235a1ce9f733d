package casscript_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/itest/rig"
)

// largeKeys is two large values, each captured and with a change that rewrites it.
type largeKeys struct {
	direct  redis.UniversalClient
	proxy   *rig.FaultProxy
	store   *casscript.Store
	changes []casscript.Change
}

var oldLarge, newLarge = strings.Repeat("old ", 2000), strings.Repeat("new ", 2000)

// writing is in the request that holds the writes, and in none before it.
const writing = "new new "

func newLargeKeys(t *testing.T) *largeKeys {
	t.Parallel()
	server := rig.Redis(t)
	k := &largeKeys{direct: server.Client(), proxy: rig.Proxy(t, server.URL())}
	require.NoError(t, server.Client().ACLSetUser(t.Context(), "swapper", "on", ">secret", "~*", "+@all").Err())
	proxied := redis.NewClient(&redis.Options{Addr: k.proxy.Addr(), Username: "swapper", Password: "secret", MaxRetries: 3})
	t.Cleanup(func() { _ = proxied.Close() })
	k.store = casscript.New(proxied)

	keys := []string{"a", "b"}
	for _, key := range keys {
		require.NoError(t, k.direct.Set(t.Context(), key, oldLarge, time.Hour).Err())
	}
	for i, snap := range k.store.Capture(t.Context(), keys) {
		k.changes = append(k.changes, casscript.Change{Key: keys[i], Before: snap, Value: []byte(newLarge), Time: casscript.NoExpiry})
	}
	return k
}

// swapAround calls meddle while trap holds the swap, and returns the outcomes.
func (k *largeKeys) swapAround(ctx context.Context, trap *rig.Trap, meddle func()) (outcomes []casscript.Outcome) {
	results := make(chan []casscript.Result)
	go func() { results <- k.store.Swap(ctx, k.changes) }()
	trap.Await()
	meddle()
	trap.Release()
	for _, result := range <-results {
		outcomes = append(outcomes, result.Outcome)
	}
	return outcomes
}

func (k *largeKeys) scriptCalls(ctx context.Context) string {
	return k.direct.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_evalsha")
}

func TestLargeValuesStayOutOfLua(t *testing.T) {
	k, ctx := newLargeKeys(t), t.Context()
	require.NoError(t, k.direct.Append(ctx, "b", "!").Err())
	require.Equal(t, []casscript.Result{{Outcome: casscript.Applied}, {Outcome: casscript.Refused}}, k.store.Swap(ctx, k.changes))
	require.Equal(t, newLarge, k.direct.Get(ctx, "a").Val())
	require.Equal(t, oldLarge+"!", k.direct.Get(ctx, "b").Val())
	require.Empty(t, k.scriptCalls(ctx))
}

func TestLargeValueThatChangesAfterItsComparison(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command []any
		want    string
	}{
		"written": {[]any{"set", "a", "theirs"}, "theirs"},
		"deleted": {[]any{"del", "a"}, ""},
		"expired": {[]any{"pexpireat", "a", 1}, ""},
	} {
		for _, acl := range []string{"+multi", "-multi", "-exec", "-watch"} {
			t.Run(name+" with "+acl, func(t *testing.T) {
				k, ctx := newLargeKeys(t), t.Context()
				// The ACL changes after a swap that worked.
				same := k.changes[1]
				same.Value = same.Before.Value
				require.Equal(t, casscript.Applied, k.store.Swap(ctx, []casscript.Change{same})[0].Outcome)
				require.NoError(t, k.direct.ACLSetUser(ctx, "swapper", acl).Err())

				outcomes := k.swapAround(ctx, k.proxy.HoldRequest(writing), func() { require.NoError(t, k.direct.Do(ctx, c.command...).Err()) })
				require.Equal(t, []casscript.Outcome{casscript.Refused, casscript.Applied}, outcomes)
				require.Equal(t, c.want, k.direct.Get(ctx, "a").Val())
				require.Equal(t, newLarge, k.direct.Get(ctx, "b").Val())
			})
		}
	}
}

// On a new connection nothing would be watched.
func TestTransactionIsNotResent(t *testing.T) {
	k, ctx := newLargeKeys(t), t.Context()
	trap := k.proxy.HoldRequest(writing)
	outcomes := k.swapAround(ctx, trap, func() {
		require.NoError(t, k.direct.Del(ctx, "a").Err())
		trap.Drop()
	})
	require.Equal(t, []casscript.Outcome{casscript.Unknown, casscript.Unknown}, outcomes)
	require.Zero(t, k.direct.Exists(ctx, "a").Val())
	require.Equal(t, oldLarge, k.direct.Get(ctx, "b").Val())
}

func TestWatchShowsAValueThatComesBack(t *testing.T) {
	t.Parallel()
	same := casscript.Change{Key: "a", Guard: casscript.SameValueAndExpiry, Value: []byte("A"), Time: casscript.NoExpiry}
	for name, c := range map[string]struct {
		meddle func(context.Context, *redis.Client)
		want   string
	}{
		"left alone": {func(context.Context, *redis.Client) {}, "B"},
		"put back":   {func(ctx context.Context, rdb *redis.Client) { rdb.Set(ctx, "a", "A", 0) }, "A"},
		"confirmed by another job": {func(ctx context.Context, rdb *redis.Client) {
			change := same
			change.Before = casscript.Snapshot{Value: []byte("A"), ExpireAt: casscript.NoExpiry}
			casscript.New(rdb).Swap(ctx, []casscript.Change{change})
		}, "A"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rdb, ctx := rig.Redis(t).Client(), t.Context()
			require.NoError(t, rdb.MSet(ctx, "a", "A", "gone", "", "other", "A").Err())
			store := casscript.New(rdb)
			snaps := store.Capture(ctx, []string{"a", "gone", "other"})
			store.Watch(ctx, []string{"a", "gone"}, func(w *casscript.Watch) {
				c.meddle(ctx, rdb)
				w.Swap(ctx, []casscript.Change{
					{Key: "a", Guard: casscript.Untouched, Before: snaps[0], Value: []byte("B"), Time: casscript.NoExpiry},
					{Key: "gone", Guard: casscript.Untouched, Before: snaps[1], Action: casscript.Delete},
					{Key: "other", Before: snaps[2], Value: []byte("B")},
				}, store.Swap)
			})
			require.Equal(t, c.want, rdb.Get(ctx, "a").Val())
			require.Equal(t, c.want == "A", rdb.Exists(ctx, "gone").Val() == 1)
			require.Equal(t, "B", rdb.Get(ctx, "other").Val())
		})
	}
}

func TestWatchIsNotToBeHad(t *testing.T) {
	k, ctx := newLargeKeys(t), t.Context()
	for acl, want := range map[string]bool{"+watch": true, "-watch": false, "-multi": false} {
		require.NoError(t, k.direct.ACLSetUser(ctx, "swapper", "+@all", acl).Err())
		var had []bool
		k.store.Watch(ctx, []string{"a"}, func(w *casscript.Watch) { had = append(had, w != nil) })
		require.Equal(t, []bool{want}, had, acl)
	}
}
