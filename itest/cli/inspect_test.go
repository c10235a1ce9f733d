package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/status"
	"github.com/preheatd/preheatd/itest/rig"
)

func inspect(r *rig.Rig, key string, code int, args ...string) (d status.Diagnosis, reasons string) {
	r.T.Helper()
	result := r.Run(append([]string{"inspect", key, "--json"}, args...)...)
	require.Equal(r.T, code, result.Code, result.Output())
	require.NoError(r.T, json.Unmarshal([]byte(result.Stdout), &d), result.Output())
	for _, reason := range d.Reasons {
		reasons += reason.Code + " "
	}
	return d, strings.TrimSpace(reasons)
}

func TestInspectExplainsAStaleKey(t *testing.T) {
	r := shops(t, 3, "paused = true")
	expiry := time.Now().Add(-time.Minute).Truncate(time.Millisecond).UTC()
	r.Set(key, rig.AppEnvelope(1, "stale", expiry), time.Hour)
	d, reasons := inspect(r, key, 0)
	require.Equal(t, "paused", reasons)
	require.Equal(t, []ops.Difference{{Field: "name", Redis: `"stale"`, Postgres: `"old"`}}, d.Differences)
	require.Equal(t, expiry, *d.LogicalExpiry)
	require.WithinDuration(t, time.Now().Add(time.Hour), *d.RedisExpiry, time.Minute)
	require.Nil(t, d.NextDue)

	r.Exec("UPDATE preheat.lists SET paused = false")
	r.Set("shop:2", "junk", 0)
	for key, want := range map[string]string{key: "no_runner", "shop:2": "foreign no_runner", "shop:9": "not_registered no_runner"} {
		_, reasons = inspect(r, key, 0)
		require.Equal(t, want, reasons, key)
	}
	d, _ = inspect(r, "other", 1)
	require.Equal(t, "absent", d.State)
}

func awaitReason(r *rig.Rig, key, want string) {
	r.Await("the reason "+want, func() bool {
		_, reasons := inspect(r, key, 0)
		return reasons == want
	})
}

func TestInspectUnderADaemon(t *testing.T) {
	r := shops(t, 1, "ttl = '30 days'")
	r.Set(key, rig.AppEnvelope(1, "old", time.Now().Add(40*24*time.Hour)), 0)
	r.Daemon("pod-a")
	awaitReason(r, key, "fresh")
	r.Exec("UPDATE shop SET name = 'new'")
	d, reasons := inspect(r, key, 0)
	require.Equal(t, "not_due not_followed", reasons)
	require.Equal(t, "pod-a", d.Runner)
	require.True(t, d.NextDue.After(d.Now) && d.NextDue.Before(*d.LogicalExpiry))
}

func TestInspectSeesThrottling(t *testing.T) {
	r := shops(t, 2000, "max_keys_per_second = 5")
	r.Daemon("a")
	awaitReason(r, "shop:2000", "throttled")
}

func TestInspectPrefersTheListThatHasTheID(t *testing.T) {
	r := shops(t, 1)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl, ids_query) VALUES
		('wide', 's*', 'SELECT id FROM unnest($1::text[]) id', '1h', $$SELECT 'hop:2'$$)`)
	for key, list := range map[string]string{"shop:1": "shops", "shop:2": "wide", "shop:3": "shops"} {
		d, _ := inspect(r, key, 0)
		require.Equal(t, list, d.List, key)
		require.Equal(t, key != "shop:3", *d.Registered, key)
	}
}

func TestInspectShowsRedisWhenPostgresFails(t *testing.T) {
	r := shops(t, 1)
	cache(r, 1)
	down := rig.Proxy(t, r.PostgresURL)
	down.Cut()
	d, reasons := inspect(r, key, 1, "--source-url", down.URL())
	require.Equal(t, "failing no_runner", reasons)
	require.Equal(t, r.Get(key), d.Value.Text)
	require.NotNil(t, d.LogicalExpiry)

	d, _ = inspect(r, key, 1, "--postgres-url", down.URL())
	require.Equal(t, r.Get(key), d.Value.Text)
	r.Exec(`UPDATE preheat.lists SET format = '{'`)
	d, reasons = inspect(r, key, 1)
	require.Equal(t, "broken", reasons)
	require.Equal(t, r.Get(key), d.Value.Text)
}

func TestNoCommandEmitsControlSequences(t *testing.T) {
	const escapes = "\x1b]0;x\x07\u009b2J\r"
	r := shops(t, 2, "format = 'raw', value_column = 'name'")
	r.Set(key, "cached"+escapes, 0)
	r.Exec("UPDATE shop SET name = $1", "row"+escapes)
	r.Exec("INSERT INTO preheat.hot_keys VALUES ('shops', $1)", escapes)
	r.Exec("UPDATE preheat.lists SET query = query || ' -- ' || $1", escapes)
	for _, command := range [][]string{
		{"inspect", key}, {"inspect", key, "--json"}, {"inspect", "shop:" + escapes + "\x9b"}, {"lists", "show"}, {"lists", "pause", escapes},
		words("warm --list shops --dry-run"), words("verify --list shops --wait 0"),
	} {
		printed := r.Run(command...).Output()
		require.Contains(t, printed, "]0;x", command)
		require.True(t, utf8.ValidString(printed), command)
		require.False(t, strings.ContainsFunc(printed, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }), "%q", printed)
	}
}
