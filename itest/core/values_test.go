package core

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestSingleKeyAndValueColumn(t *testing.T) {
	r := presentShops(t, 2)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl, value_column, format) VALUES
		('top', 'top', 'SELECT json_agg(id ORDER BY id) AS ids FROM shop', '1 hour', 'ids', 'envelope'),
		('count', 'count', 'SELECT count(*) FROM shop;', '1 hour', 'count', 'raw')`)
	r.Daemon("a")
	r.Await("both to settle", func() bool { return r.TTL("top") > time.Hour && r.TTL("count") > time.Minute })
	require.JSONEq(t, "[1,2]", string(r.Envelope("top").Data))
	require.Equal(t, "2", r.Get("count"))
	require.LessOrEqual(t, r.TTL("count"), time.Hour)
	require.Equal(t, 2, r.Run("warm", "--list", "top", "--ids", "1").Code)
}

func TestStoredValueAndRedisTTL(t *testing.T) {
	r := presentShops(t, 2)
	r.Set("shop:2", expired(), 0)
	versions := map[string]bool{}
	for _, step := range []struct {
		hardTTL  string
		one, two time.Duration
	}{{"NULL", time.Hour, -1}, {"NULL", time.Hour, -1}, {"'20 minutes'", 20 * time.Minute, 20 * time.Minute}, {"'0'", -1, -1}} {
		r.Exec("UPDATE preheat.lists SET hard_ttl = " + step.hardTTL)
		began := time.Now()
		r.MustRun(warmShops...)
		for key, want := range map[string]time.Duration{"shop:1": step.one, "shop:2": step.two} {
			ttl := r.TTL(key)
			require.True(t, ttl == want || want > 0 && ttl < want && ttl > want-time.Since(began)-time.Second, "%s has %s, with hard_ttl %s", key, ttl, step.hardTTL)
		}
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(r.Get(key)), &fields))
		require.Len(t, fields, 3)
		value := r.Envelope(key)
		require.WithinRange(t, time.UnixMilli(value.ExpireTime).Add(-10*time.Minute), began.Add(-time.Second), time.Now())
		require.False(t, versions[value.Version], "every write has a new version")
		versions[value.Version] = true
	}
}

func TestRawKeyWithoutTTLIsUntouchedByAFailure(t *testing.T) {
	r := presentShops(t, 1, rawName, "query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND 1 / (id - 1) = 0'")
	r.Set(key, "good", 0)
	require.Equal(t, 1, r.Run(warmShops...).Code)
	require.Equal(t, "good", r.Get(key))
	require.EqualValues(t, -1, r.TTL(key))
}

func TestRawRecognisesItsOwnValues(t *testing.T) {
	t.Parallel()
	t.Run("a row that looks like a wrapper", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t)
		r.Shops(20, time.Hour, "format = 'raw', query = 'SELECT id AS code, name AS value, now() AS expires_at FROM shop WHERE id = ANY($1)'")
		r.MustRun(warmShops...)
		r.Exec("DELETE FROM shop WHERE id = 1")
		require.Equal(t, summary{Total: 20, Changed: 19, Missing: 1}, summaryOf(t, r.MustRun(warmShops...)))
		require.Empty(t, r.Get(key))
	})
	for name, column := range map[string]string{"text": "name", "bytes": "decode(name, 'escape') AS name"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(1, time.Hour, rawName)
			setQuery(r, "SELECT id, "+column+" FROM shop WHERE id = ANY($1)")
			for _, value := range []string{`\000`, "hi", `{"a":1}`, `\377`} {
				r.Rename(value)
				s := summaryOf(t, r.MustRun(warmShops...))
				require.Equal(t, 1, s.Filled+s.Changed, value)
			}
			r.Exec("DELETE FROM shop")
			r.MustRun(warmShops...)
			require.EqualValues(t, -2, r.TTL(key))
		})
	}
}

func TestValuesThatTurnLargeAreCapturedInParts(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t, "--client-output-buffer-limit", "normal", "8mb", "0", "0")
	r := rig.OnRedis(t, server)
	r.Shops(130, time.Hour)
	large := rig.AppEnvelope(1, strings.Repeat("x", 256<<10), time.Now())
	for i, key := range rig.ShopKeys(130) {
		if i < 32 { // the first batch
			r.Set(key, expired(), time.Hour)
		} else {
			r.Set(key, large, time.Hour)
		}
	}
	require.Equal(t, 130, summaryOf(t, r.MustRun(warmShops...)).Changed)
	require.NotContains(t, server.Log(), "output buffer limits")
}

func TestMissingRowIsLookedForAgain(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]string{"envelope": "paused = false", "raw": rawName} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(2, 4*time.Second, set)
			r.Daemon("a")
			r.Await("the fill", func() bool { return r.Get(key) != "" })
			r.Exec("DELETE FROM shop WHERE id = 1")
			r.Await("the row to be gone", func() bool { return r.ShardReport("shops", 0).NoRow == 1 })
			if name == "raw" {
				require.EqualValues(t, -2, r.TTL(key))
			} else {
				require.JSONEq(t, "null", string(r.Envelope(key).Data))
			}
			r.Exec("INSERT INTO shop VALUES (1, 'back')")
			r.Await("the row to be back", func() bool { return strings.Contains(r.Get(key), "back") })
		})
	}
}
