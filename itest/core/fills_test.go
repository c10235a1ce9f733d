package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/rebuild"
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
			fill := r.Get(key) + r.TTL(key).String()
			filledAt := time.Now()
			warm := r.As("second").Start(warmShops...)
			second.Await()
			if time.Since(filledAt) > 1500*time.Millisecond {
				t.Skip("the machine was too slow to read within the fill's first seconds")
			}
			require.NoError(t, tx.Commit(t.Context()))
			second.Open()

			warm.Succeed()
			require.Contains(t, fill, "old")
			require.Contains(t, r.Get(key), "new")
			require.True(t, r.TTL(key) > time.Minute || name == "hutool" && r.TTL(key) == -1, r.TTL(key))
		})
	}
}

func TestRewritesDoNotAgeAFill(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]string{"envelope": "paused = false", "raw": rawName} {
		t.Run(name, func(t *testing.T) {
			job := jobOf(gatedShop(t, set), "shops")
			write := func() rebuild.State {
				return job.Refresh(t.Context(), []rebuild.Ask{{ID: "1", Mode: rebuild.Always}}).Results[0].State
			}
			began, fill := time.Now(), write()
			for range 30 {
				if state := write(); time.Since(began) < casscript.SettleAfter {
					require.Equal(t, rebuild.KindProvisional, state.Kind)
					require.GreaterOrEqual(t, state.Due, fill.Due)
				}
			}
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
