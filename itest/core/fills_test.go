package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRaceAbsentKeyIsDeleted(t *testing.T) {
	r := gatedShop(t)
	warm, gate := heldWarm(r, "job")
	r.Rename("new")
	r.Del(key)
	gate.Step()
	gate.Await()
	require.Equal(t, "old", r.Envelope(key).Name(), "Redis cannot show that delete")
	require.LessOrEqual(t, r.TTL(key), 30*time.Second)
	require.Positive(t, r.TTL(key))

	gate.Open()
	warm.Succeed()
	require.Equal(t, "new", r.Envelope(key).Name())
	require.Greater(t, r.TTL(key), 30*time.Minute)
}

func TestRaceDeleteThenCommit(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]string{"envelope": "paused = false", "raw": rawName, "hutool": "format = 'hutool'"} {
		t.Run(name, func(t *testing.T) {
			r := gatedShop(t, set)
			tx := r.Begin("UPDATE shop SET name = 'new'")

			// Both read before the commit. The second must not make the first one's fill last.
			first, firstGate := heldWarm(r, "first")
			second := r.Gate("second")
			firstGate.Step()
			r.Await("the fill", func() bool { return r.Get(key) != "" })
			first.Kill()
			fill := r.Get(key)
			require.LessOrEqual(t, r.TTL(key), 30*time.Second)
			warm := r.As("second").Start(warmShops...)
			second.Await()
			require.NoError(t, tx.Commit(t.Context()))
			second.Open()

			warm.Succeed()
			require.Contains(t, fill, "old")
			require.Contains(t, r.Get(key), "new")
			require.True(t, r.TTL(key) > time.Minute || name == "hutool" && r.TTL(key) == -1, r.TTL(key))
		})
	}
}

func TestAnyRunnerSettlesAFill(t *testing.T) {
	r := gatedShop(t)
	warm, gate := heldWarm(r, "job")
	gate.Step()
	r.Await("the fill", func() bool { return r.Get(key) != "" })
	warm.Kill()
	r.Rename("new")

	r.Daemon("a")
	r.Await("the fill to settle", func() bool { return r.TTL(key) > time.Minute })
	require.Equal(t, "new", r.Envelope(key).Name())
}
