package core

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/board"
	"github.com/preheatd/preheatd/itest/rig"
)

func reportOf(r *rig.Rig, list string) board.Report {
	reports, err := board.New(r.Redis, board.DefaultPrefix).Reports(r.T.Context(), board.ShardsOf(list, 1))
	require.NoError(r.T, err)
	return reports[0]
}

// threeReplicas starts replicas at the default tick, a third of it apart.
func threeReplicas(r *rig.Rig) map[string]*rig.Process {
	replicas := map[string]*rig.Process{}
	offsets := time.NewTicker(time.Second / 3)
	defer offsets.Stop()
	for _, name := range []string{"a", "b", "c"} {
		replicas[name] = r.Daemon(name, "--tick", "1s")
		<-offsets.C
	}
	return replicas
}

func TestThreeReplicasAreNeverLateAndSpreadTheLoad(t *testing.T) {
	t.Parallel()
	const keys, ttl, period, watched = 600, 10 * time.Second, 8 * time.Second, 24 * time.Second
	r := rig.New(t)
	// Each row that the query returns, to any replica, costs one counted call.
	r.Exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET track_functions = pl', current_database()); END $$`)
	r.Exec(`CREATE FUNCTION counted(name text) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN name; END'`)
	r.Shops(keys, ttl, "query = 'SELECT id, counted(name) AS name FROM shop WHERE id = ANY($1)'")
	r.MustRun(warmShops...)
	began, last := time.Now(), r.Envelopes(rig.ShopKeys(keys)...)
	replicas := threeReplicas(r)

	var writes []time.Duration // since began, as each value's own expiry tells
	for polls := time.Tick(100 * time.Millisecond); time.Since(began) < watched; <-polls {
		now := time.Now().UnixMilli()
		for i, value := range r.Envelopes(rig.ShopKeys(keys)...) {
			require.Greater(t, value.ExpireTime, now, "shop:%d is past its logical expiry", i+1)
			if value.Version != last[i].Version {
				writes, last[i] = append(writes, time.UnixMilli(value.ExpireTime).Add(-ttl).Sub(began)), value
			}
		}
	}

	for _, replica := range replicas {
		require.NoError(t, replica.Signal(syscall.SIGTERM))
	}
	var loads int
	r.Await("the replicas' backends to end and report", func() bool {
		var backends int
		require.NoError(t, r.DB.QueryRow(t.Context(), `
			SELECT (SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'preheatd'),
			       coalesce(pg_stat_get_function_calls('counted'::regproc), 0) - $1`, 2*keys).Scan(&backends, &loads)) // less warm's fills and settles
		return backends == 0 && loads >= len(writes)
	})
	require.LessOrEqual(t, float64(loads), 1.5*keys*watched.Seconds()/ttl.Seconds())
	fifths := make([]int, watched/(period/5)+1)
	for _, at := range writes {
		fifths[at/(period/5)]++
	}
	require.LessOrEqual(t, slices.Max(fifths), 2*len(writes)/(len(fifths)-1), fifths)
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal syscall.Signal
		ticks  time.Duration
	}{"kill -9": {syscall.SIGKILL, 6}, "SIGTERM": {syscall.SIGTERM, 2}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Shops(200, 2*time.Second)
			replicas := threeReplicas(r)
			r.AwaitShops(200, "old")
			r.Await("a report", func() bool { return reportOf(r, "shops").Runner != "" })
			runner := replicas[reportOf(r, "shops").Runner]

			require.NoError(t, runner.Signal(c.signal))
			stopped := time.Now()
			if result := runner.Result(); c.signal == syscall.SIGTERM {
				require.Zero(t, result.Code)
			}
			r.Exec(rename, "new")
			r.Await("refreshes to resume", func() bool {
				return slices.ContainsFunc(r.Envelopes(rig.ShopKeys(200)...), func(e rig.Envelope) bool { return e.Name() == "new" })
			})
			require.LessOrEqual(t, time.Since(stopped), c.ticks*time.Second)
		})
	}
}

func TestRefillAfterFlush(t *testing.T) {
	t.Parallel()
	const keys = 12_000 // more than one tick's sweep
	r := rig.New(t)
	r.Shops(keys, 10*time.Minute)
	threeReplicas(r)
	r.Await("the fills to settle", func() bool { return r.TTL("shop:12000") > time.Minute })

	require.NoError(t, r.Redis.FlushAll(t.Context()).Err())
	flushed := time.Now()
	r.Await("the hottest key", func() bool { return r.Get("shop:1") != "" })
	require.LessOrEqual(t, time.Since(flushed), 3*time.Second)
	r.Await("the coldest key to settle", func() bool { return r.TTL("shop:12000") > time.Minute })
	r.AwaitShops(keys, "old")
}

func TestDaemonPicksUpTheRegistry(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Daemon("a")
	r.Shops(3, time.Hour)
	r.AwaitShops(3, "old")

	r.Exec("INSERT INTO shop VALUES (4, 'old'); INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', '4')")
	r.AwaitShops(4, "old")
	r.Exec("INSERT INTO shop VALUES (5, 'old'); UPDATE preheat.lists SET ids_query = 'SELECT max(id) FROM shop;'")
	r.AwaitShops(5, "old")

	r.Del("shop:2")
	r.Set("shop:3", rig.AppEnvelope(3, "stale", time.Now()), -1) // KEEPTTL
	r.AwaitShops(5, "old")

	r.Exec("UPDATE preheat.lists SET paused = true")
	r.Await("the runner to stop", func() bool { return reportOf(r, "shops").Until == 0 })
	r.Exec("DELETE FROM preheat.hot_keys WHERE id = '2'")
	r.Del("shop:1")
	r.Del("shop:2")
	r.Exec("UPDATE preheat.lists SET paused = false")
	r.Await("the refill to settle", func() bool { return r.TTL("shop:1") > time.Minute })
	require.Empty(t, r.Get("shop:2"), "its id was removed")
}

func TestEditStopsBatchesAndMakesKeysDue(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(2, time.Hour, rig.GatedShops)
	r.Set("shop:1", expired(), time.Hour)
	r.Set("shop:2", rig.AppEnvelope(2, "fresh", time.Now().Add(9*time.Hour)), 0)
	gate := r.Gate("preheatd")
	r.Daemon("a")
	gate.Await()

	r.Exec("UPDATE preheat.lists SET query = $1", strings.Replace(rig.ShopQuery, "name", "upper(name) AS name", 1))
	r.AwaitShops(2, "OLD")
	r.Await("the held query to be cancelled", func() bool { return gate.Waiting() == 0 })
	require.EqualValues(t, -1, r.TTL("shop:2"), "the application wrote it without a TTL")
}

func TestEditWhileNoDaemonRunsMakesKeysDue(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(2, 100*time.Hour)
	r.MustRun(warmShops...)
	r.Exec("UPDATE preheat.lists SET format = 'raw', value_column = 'name'")
	r.Daemon("a")
	r.Await("the new format", func() bool { return r.Get("shop:1") == "old" && r.Get("shop:2") == "old" })
}

func TestBadListsAndIDsHarmNoOther(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(40, 4*time.Second, `query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND 1 / (id - 7) IS NOT NULL'`)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES
			('hangs', 'hangs:*', 'SELECT id FROM shop, pg_sleep(60) WHERE id = ANY($1)', '1 min'),
			('typo', 'typo:*', 'SELECT id FROM shopp WHERE id = ANY($1)', '1 min'),
			('zone', 'zone:*', 'SELECT id FROM shop WHERE id = ANY($1)', '1 min');
		UPDATE preheat.lists SET time_zone = 'Mars/Olympus' WHERE name = 'zone';
		INSERT INTO preheat.hot_keys (list, id) SELECT 'hangs', generate_series(1, 5000)::text;
		INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', 'seven')`)
	r.Daemon("a", "--query-timeout", "1s")
	r.AwaitShops(6, "old")
	r.Exec(rename, "new")
	r.AwaitShops(6, "new")

	r.Await("the reports", func() bool {
		return reportOf(r, "shops").Failing == 2 && strings.Contains(reportOf(r, "hangs").LastError, "timed out")
	})
	shops := reportOf(r, "shops")
	require.Empty(t, shops.Broken)
	require.Len(t, shops.Troubles, 2)
	require.Contains(t, shops.Troubles[0].Cause, "division by zero")
	require.Contains(t, shops.Troubles[1].Cause, "malformed id")
	require.Contains(t, reportOf(r, "typo").Broken, "shopp")
	require.Contains(t, reportOf(r, "zone").Broken, "Mars/Olympus")
}

func TestOneSlowIDIsIsolated(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(20, time.Hour, `query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND pg_sleep(CASE id WHEN 20 THEN 60 ELSE 0 END) IS NOT NULL'`)
	result := r.Run(append(warmShops, "--query-timeout", "500ms")...)
	require.Equal(t, summary{Total: 20, Filled: 19, Failed: 1}, summaryOf(t, result.Stdout))

	require.NoError(t, r.Redis.FlushAll(t.Context()).Err())
	r.Daemon("a", "--query-timeout", "500ms")
	r.AwaitShops(19, "old")
}

func TestHarmfulNewListIsSkipped(t *testing.T) {
	t.Parallel()
	t.Run("no rows", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t)
		r.Shops(150, time.Hour, `query = 'SELECT id, name FROM shop WHERE id = ANY($1) AND false'`)
		stale := expired()
		r.Set("shop:1", stale, time.Hour)
		result := r.Run(warmShops...)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, "finds no row")

		r.Daemon("a")
		r.Await("the verdict", func() bool { return strings.Contains(reportOf(r, "shops").Broken, "finds no row") })
		require.Equal(t, stale, r.Get("shop:1"))
		require.Zero(t, r.Redis.Exists(t.Context(), rig.ShopKeys(150)[1:]...).Val())

		r.Exec("UPDATE preheat.lists SET query = $1", rig.ShopQuery)
		r.AwaitShops(150, "old")
	})
	t.Run("mostly foreign", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t)
		r.Shops(30, time.Hour)
		for _, key := range rig.ShopKeys(20) {
			r.Set(key, `{"id":1}`, 0)
		}
		r.Daemon("a")
		r.Await("the verdict", func() bool { return strings.Contains(reportOf(r, "shops").Broken, "foreign") })
		require.Contains(t, r.Run(warmShops...).Stderr, "20 of 20 sampled live keys are foreign")
		require.Empty(t, r.Get("shop:30"), "a fill in the wrong format would break the readers too")

		r.MustRun(append(warmShops, "--overwrite-foreign")...)
		r.AwaitShops(30, "old")
		r.Await("the list to recover", func() bool { return reportOf(r, "shops").Broken == "" })
	})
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
			r.Await("the row to be gone", func() bool { return reportOf(r, "shops").NoRow == 1 })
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

func TestCapIsSharedByDaemonAndWarm(t *testing.T) {
	t.Parallel()
	const keys, perSecond = 300, 200
	r := rig.New(t)
	r.Shops(keys, time.Hour, "max_keys_per_second = 200")
	r.Exec("INSERT INTO shop SELECT id, 'old' FROM generate_series(301, 600) id")
	var others []string
	for i, key := range rig.ShopKeys(2 * keys) {
		r.Set(key, expired(), time.Hour)
		if i >= keys {
			others = append(others, strings.TrimPrefix(key, "shop:"))
		}
	}
	warm := r.Start(append(warmShops, "--ids", strings.Join(others, ","))...)
	r.Daemon("a")
	warm.Succeed()
	r.AwaitShops(2*keys, "old")

	var written []int64
	for _, value := range r.Envelopes(rig.ShopKeys(2 * keys)...) {
		written = append(written, value.ExpireTime)
	}
	// The first batch goes at once. A late start can only stretch the span.
	const batch, jitter = perSecond / 10, 400
	require.GreaterOrEqual(t, slices.Max(written)-slices.Min(written), int64((2*keys-batch)*1000/perSecond-jitter))
}

func TestUnchangedIDsAreNotReadAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(3, 2*time.Second)
	r.Daemon("a", "--tick", "1s")
	r.AwaitShops(3, "old")

	tx, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = tx.Rollback(t.Context()) }()
	_, err = tx.Exec(t.Context(), "LOCK preheat.hot_keys")
	require.NoError(t, err)
	r.Throughout(3*time.Second, "nobody waits to read hot_keys", func() bool {
		var waiting bool
		require.NoError(t, tx.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'preheat.hot_keys'::regclass AND NOT granted)").Scan(&waiting))
		return !waiting
	})
}
