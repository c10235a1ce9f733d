package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// farExpiry is the least Redis expiry that means "no TTL" in stored data.
const farExpiry = int64(1e14)

func applicationTTLsStay(l *list) {
	const none, short, long, far = 1, 2, 3, 4
	l.create(4)
	for id, ttl := range map[int]time.Duration{none: noTTL, short: 3 * time.Minute, long: day, far: noTTL} {
		l.Set(l.key(id), l.format.value(id, "old", time.Now().Add(often.ttl)), ttl)
	}
	require.NoError(l.T, l.Redis.Do(l.T.Context(), "pexpireat", l.key(far), farExpiry+12345).Err())
	written := l.expiries(short, long)
	requireKept := func() {
		require.Equal(l.T, expiryOfPersistent, l.expiries(none)[0], "a key without a TTL was given one")
		for i, expiry := range l.expiries(short, long) {
			require.GreaterOrEqual(l.T, expiry, written[i], "a TTL was shortened or removed")
			require.Less(l.T, expiry, farExpiry)
		}
	}

	l.start(often)
	// The second time, the values are preheatd's own, but the TTLs are still the application's.
	for _, name := range []string{"new", "newer"} {
		l.rename(name)
		l.refreshed("every key holds "+name, func() bool {
			done := l.hold(name, l.ids...)
			requireKept()
			return done
		})
		// The first version gave such an expiry only to values that hold none of their own.
		expiry := l.expiries(far)[0]
		require.True(l.T, expiry == expiryOfPersistent || expiry >= farExpiry && l.format.name != raw.name, "an expiry that means no TTL became %d", expiry)
	}
}

func noTTLAfterListIsRemoved(l *list) {
	l.create(3)
	l.write("old", noTTL, l.ids...)
	l.start(often)
	l.changeTo("new")
	l.MustRun("lists", "remove", l.name)
	l.await("the runner to let go", func() bool { return l.LockHolder(l.name, 0) == "" })
	require.True(l.T, l.persistent(l.ids...), "the keys expire at %v", l.expiries(l.ids...))
}

func noTTLDuringLoad(l *list) {
	l.create(1)
	l.write("stale", noTTL, 1)
	gate := l.gate()
	l.register(often)
	requireNoTTL := func() { require.Equal(l.T, expiryOfPersistent, l.expiries(1)[0]) }
	if l.warmed() {
		warm := l.startWarm()
		l.duringEachLoad(warm, gate, requireNoTTL)
		warm.Succeed()
	}
	l.await("the refresh", func() bool {
		if gate.Waiting() > 0 {
			requireNoTTL()
			gate.Step()
		}
		return l.hold("old", 1)
	})
	requireNoTTL()
}

func hardTTLAddsTTL(l *list) {
	l.create(1)
	l.write("old", noTTL, 1)
	l.start(often, "hard_ttl = '1 hour'")
	l.changeTo("new")
	require.InDelta(l.T, time.Hour, l.TTL(l.key(1)), float64(5*time.Minute))
}

func hardTTLOfZeroRemovesTTL(l *list) {
	l.create(1)
	l.write("old", day, 1)
	l.start(often, "hard_ttl = '0'")
	l.changeTo("new")
	require.True(l.T, l.persistent(1))
}

func TestNoTTLInAnOutage(t *testing.T) {
	w := newWorld(t)
	postgres := w.Proxied(&w.PostgresURL)
	w.Daemon("a", manyLists...)
	l := w.newList(t, byDaemon, raw)
	l.create(3)
	l.write("old", noTTL, l.ids...)
	l.start(often)
	l.changeTo("new")

	postgres.Cut()
	l.Throughout(often.ttl+time.Second, "the keys stay, without a TTL", func() bool { return l.persistent(l.ids...) })
	postgres.Heal()
	l.rename("newer")
	l.await("the refreshes to resume", func() bool { return l.hold("newer", l.ids...) })
	require.True(t, l.persistent(l.ids...))
}
