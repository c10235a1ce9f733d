package core

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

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
			r.Await("a report", func() bool { return r.ShardReport("shops", 0).Runner != "" })
			runner := replicas[r.ShardReport("shops", 0).Runner]

			require.NoError(t, runner.Signal(c.signal))
			stopped := time.Now()
			if result := runner.Result(); c.signal == syscall.SIGTERM {
				require.Zero(t, result.Code)
			}
			r.Rename("new")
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

// Each capture that waits for a connection holds its values in memory.
func TestManyListsDoNotAllCaptureAtOnce(t *testing.T) {
	t.Parallel()
	const lists, ids, admitted = 200, 9, 30
	r := rig.New(t)
	r.Shops(ids, time.Hour, rig.GatedShops, "paused = true")
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl, format)
		SELECT n, n || ':*', query, ttl, 'raw' FROM preheat.lists, generate_series(1, $1::int) n`, lists)
	r.Exec("INSERT INTO preheat.hot_keys (list, id) SELECT n, id FROM shop, generate_series(1, $1::int) n", lists)
	captures := func() int { return rig.Calls(t.Context(), r.Redis, "strlen") / ids } // each begins by measuring its keys
	gate := r.Gate("preheatd")
	r.Daemon("a", "--max-db-conns", "2", "--query-timeout", "5m", "--tick", "1s")
	began := time.Now()
	gate.Await()
	r.Await("stuck batches to make way for others", func() bool {
		require.LessOrEqual(t, captures(), admitted*(2+int(time.Since(began).Seconds())))
		return captures() > 3*admitted
	})
}
