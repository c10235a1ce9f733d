package core

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestServersThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	stopped := rig.Redis(t)
	stopped.Stop()
	for name, c := range map[string][3]string{
		"no Postgres":    {"--postgres-url", "postgres://app:hunter2@" + stopped.Addr() + "/shop", "connect to Postgres"},
		"no source":      {"--source-url", "postgres://app:hunter2@" + stopped.Addr() + "/shop", "connect to Postgres"},
		"no Redis":       {"--redis-url", "redis://:hunter2@" + stopped.Addr(), "connect to Redis at " + stopped.Addr()},
		"never migrated": {"--postgres-url", rig.Database(t), "preheatd migrate"},
		"no such list":   {"--list", "shop", `list "shop": no such list`},
	} {
		t.Run(name, func(t *testing.T) {
			r := presentShops(t, 1)
			result := r.Run(append(warmShops, c[0], c[1])...)
			require.Equal(t, 1, result.Code)
			require.Contains(t, result.Stderr, c[2])
			require.NotContains(t, result.Output(), "hunter2")
			require.Equal(t, "stale", r.Envelope(key).Name())
		})
	}
}

func TestWarmEndsWithoutRedisTime(t *testing.T) {
	r := presentShops(t, 2)
	require.NoError(t, r.Redis.Do(t.Context(), "acl", "setuser", "default", "-time").Err())
	result := r.Run(warmShops...)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "read the time from Redis")
}
