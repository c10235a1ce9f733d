package policy

import (
	"crypto/rand"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func smallRedis(t *testing.T, policy string) *world {
	return newWorld(t, "--maxmemory", "4mb", "--maxmemory-policy", policy, "--maxmemory-samples", "20")
}

// crowd writes other keys until the condition holds. They outlive a fill, but not a settled value.
func (l *list) crowd(what string, until func() bool) {
	l.T.Helper()
	session := strings.Repeat("s", 4<<10)
	rig.Eventually(l.T, rig.Patience, what, func() bool {
		_, err := l.Redis.Pipelined(l.T.Context(), func(pipe redis.Pipeliner) error {
			for range 50 {
				pipe.Set(l.T.Context(), "session:"+rand.Text(), session, 10*time.Minute)
			}
			return nil
		})
		require.NoError(l.T, err)
		return until()
	})
}

func (l *list) evicted(keys int) func() bool {
	return func() bool {
		evicted, err := strconv.Atoi(l.Redis.InfoMap(l.T.Context(), "stats").Item("Stats", "evicted_keys"))
		require.NoError(l.T, err)
		return evicted >= keys
	}
}

func TestKeysWithoutTTLAreNotEvicted(t *testing.T) {
	t.Parallel()
	const keys = 200
	t.Run("daemon, the table locked", func(t *testing.T) {
		w := smallRedis(t, "volatile-lru")
		l := w.newList(t, byDaemon, hutoolWithoutExpiry)
		l.create(keys)
		l.write("old", noTTL, l.ids...)
		w.Daemon("a")
		l.start(often)
		lock := l.Begin("LOCK TABLE " + l.name)
		l.write("old", noTTL, l.ids...)
		// By the end of a period, each key's refresh has begun.
		l.Throughout(often.period(), "the keys stay", func() bool { return l.countAbsent() == 0 })
		l.await("a load to wait for the table", func() bool {
			return rig.Value[bool](t, l.PostgresURL, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = '"+l.name+"'::regclass)")
		})
		l.crowd("Redis to evict", l.evicted(2000))
		require.Zero(t, l.countAbsent(), "keys were evicted")
		require.NoError(t, lock.Rollback(t.Context()))
	})
	t.Run("warm", func(t *testing.T) {
		l := smallRedis(t, "volatile-lru").newList(t, byWarm, raw)
		l.create(keys)
		l.write("stale", noTTL, l.ids...)
		l.start(rarely)
		gate := l.gate()
		warm := l.startWarm()
		l.awaitLoad(gate)
		l.crowd("Redis to evict", l.evicted(2000))
		require.Zero(t, l.countAbsent(), "keys were evicted")
		gate.Open()
		require.Equal(t, summary{Total: keys, Changed: keys}, l.summaryOf(warm.Succeed()))
		require.True(t, l.persistent(l.ids...))
	})
}

// Under volatile-ttl a fill, with its short life, is the first key to go.
func TestWarmWhoseFillsAreEvicted(t *testing.T) {
	t.Parallel()
	const keys = 40
	fullRedis := func(t *testing.T, f format) *list {
		l := smallRedis(t, "volatile-ttl").newList(t, byWarm, f)
		l.create(keys)
		l.start(rarely)
		l.crowd("Redis to be full", l.evicted(1))
		return l
	}
	t.Run("once", func(t *testing.T) {
		l := fullRedis(t, envelope)
		gate := l.gate()
		warm := l.startWarm()
		l.await("a fill", func() bool {
			filled := l.countAbsent() < keys
			if !filled && gate.Waiting() > 0 {
				gate.Step()
			}
			return filled
		})
		l.crowd("the fills to be evicted", func() bool { return l.countAbsent() == keys })
		require.NoError(t, l.Redis.ConfigSet(t.Context(), "maxmemory", "0").Err())
		gate.Open()

		result := warm.Result()
		lost := l.countAbsent()
		require.Equal(t, summary{Total: keys, Filled: keys - lost, Failed: lost}, l.summaryOf(result.Stdout))
		require.Equal(t, min(lost, 1), result.Code)
	})
	for _, f := range []format{envelope, raw} {
		t.Run("every time, "+f.name, func(t *testing.T) {
			l := fullRedis(t, f)
			gate := l.gate()
			warm := l.startWarm()
			l.duringEachLoad(warm, gate, func() {
				l.crowd("the fills to be evicted", func() bool { return l.countAbsent() == keys })
			})

			result := warm.Result()
			require.Equal(t, summary{Total: keys, Failed: keys}, l.summaryOf(result.Stdout))
			require.Equal(t, 1, result.Code)
		})
	}
}
