package core

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func gatedShop(t *testing.T, set ...string) *rig.Rig {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, 10*time.Minute, append(set, rig.GatedShops)...)
	return r
}

// heldWarm starts a warm and returns once it has read the row.
func heldWarm(r *rig.Rig, name string) (*rig.Process, *rig.Gate) {
	gate := r.Gate(name)
	warm := r.As(name).Start(warmShops...)
	gate.Await()
	return warm, gate
}

func TestRaceApplicationWrites(t *testing.T) {
	t.Parallel()
	later := time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		set, before string
		write       func(before string) string
	}{
		"envelope":       {"paused = false", expired(), func(string) string { return rig.AppEnvelope(1, "new", later) }},
		"keeps version":  {"paused = false", expired(), func(before string) string { return strings.Replace(before, "stale", "newer", 1) }},
		"absent key":     {"paused = false", "", func(string) string { return rig.AppEnvelope(1, "new", later) }},
		"raw":            {rawName, "stale", func(string) string { return "new" }},
		"foreign winner": {"paused = false", expired(), func(string) string { return "not json" }},
	} {
		t.Run(name, func(t *testing.T) {
			r := gatedShop(t, c.set)
			if c.before != "" {
				r.Set(key, c.before, time.Hour)
			}
			warm, gate := heldWarm(r, "job")
			written := c.write(c.before)
			r.Rename("new")
			r.Set(key, written, 5*time.Hour)
			gate.Open()

			require.Equal(t, summary{Total: 1, Superseded: 1}, summaryOf(t, warm.Succeed()))
			require.Equal(t, written, r.Get(key))
			require.Greater(t, r.TTL(key), 4*time.Hour)
		})
	}
}

func TestRaceApplicationEditsOurValue(t *testing.T) {
	r := gatedShop(t)
	r.Set(key, expired(), time.Hour)
	r.MustRun(warmShops...)
	warm, gate := heldWarm(r, "job")
	edited := strings.Replace(r.Get(key), `"old"`, `"new"`, 1)
	r.Set(key, edited, -1) // KEEPTTL
	gate.Open()

	require.Equal(t, 1, summaryOf(t, warm.Succeed()).Superseded)
	require.Equal(t, edited, r.Get(key))
}

func TestRaceApplicationWritesUnderDaemon(t *testing.T) {
	r := gatedShop(t)
	r.Set(key, expired(), time.Hour)
	gate := r.Gate("preheatd")
	r.Daemon("a")
	gate.Await()
	written := rig.AppEnvelope(1, "new", time.Now().Add(time.Hour))
	r.Rename("new")
	r.Set(key, written, 5*time.Hour)
	gate.Open()

	r.Await("the runner to accept the new value", func() bool {
		report := r.ShardReport("shops", 0)
		return report.Keys == 1 && report.Backlog == 0 && report.Overdue == 0 && report.Unchecked == 0
	})
	require.Equal(t, written, r.Get(key))
	require.Greater(t, r.TTL(key), 4*time.Hour)
}

func TestRaceApplicationDeletesPresentKey(t *testing.T) {
	r := gatedShop(t)
	r.Set(key, expired(), time.Hour)
	warm, gate := heldWarm(r, "job")
	r.Rename("new")
	r.Del(key)
	gate.Step()
	gate.Await()
	require.Empty(t, r.Get(key), "the job that read the old row must not write it")

	gate.Open()
	require.Equal(t, summary{Total: 1, Filled: 1}, summaryOf(t, warm.Succeed()))
	require.Equal(t, "new", r.Envelope(key).Name())
	require.Greater(t, r.TTL(key), 30*time.Minute)
}

func TestRaceRawGoesBack(t *testing.T) {
	t.Parallel()
	for name, ttl := range map[string]time.Duration{"with a TTL": time.Hour, "without": 0} {
		t.Run(name, func(t *testing.T) {
			r := gatedShop(t, rawName)
			r.Set(key, "A", ttl)
			r.Rename("B")
			warm, gate := heldWarm(r, "job")
			if ttl == 0 { // the first read only shows that the key must be watched
				gate.Step()
				r.Await("the watched load", func() bool { return gate.Waiting() > 0 })
			}
			r.Set(key, "B", ttl)
			r.Rename("A")
			r.Set(key, "A", ttl)
			gate.Open()

			require.Equal(t, 1, summaryOf(t, warm.Succeed()).Superseded)
			require.Equal(t, "A", r.Get(key))
		})
	}
}

func TestRaceTwoJobs(t *testing.T) {
	t.Parallel()
	formats := map[string][2]string{
		"envelope": {"paused = false", expired()},
		"raw":      {rawName, "stale"},
		"hutool":   {"format = 'hutool'", `{"data":{"id":1},"expireTime":1}`},
	}
	for name, format := range formats {
		for _, first := range []string{"older", "newer"} {
			t.Run(name+", the "+first+" read lands first", func(t *testing.T) {
				r := gatedShop(t, format[0])
				r.Set(key, format[1], time.Hour)
				older, olderGate := heldWarm(r, "older")
				r.Rename("new")
				newer, newerGate := heldWarm(r, "newer")

				if first == "older" {
					olderGate.Open()
					older.Succeed()
					require.Contains(t, r.Get(key), "old")
					newerGate.Open()
					newer.Succeed()
				} else {
					newerGate.Open()
					newer.Succeed()
					olderGate.Open()
					older.Succeed()
				}
				require.Contains(t, r.Get(key), "new")
			})
		}
	}
}

func TestRaceLostReply(t *testing.T) {
	r := gatedShop(t)
	r.Set(key, expired(), time.Hour)
	r.MustRun(warmShops...) // Redis now has the script, so the first call of it runs
	r.Del(key)
	trap := r.Proxied(&r.RedisURL).HoldReply("evalsha")
	warm, gate := heldWarm(r, "job")
	gate.Step()
	trap.Await()
	r.Await("the fill", func() bool { return r.Get(key) != "" })
	r.Rename("new")
	r.Del(key)
	trap.Drop()

	gate.Await()
	require.Empty(t, r.Get(key), "a second copy of the swap would undo the delete")
	gate.Open()
	warm.Succeed()
	require.Equal(t, "new", r.Envelope(key).Name())
}
