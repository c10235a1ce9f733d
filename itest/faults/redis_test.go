package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestRedisRestartedEmpty(t *testing.T) {
	t.Parallel()
	const shops = 300
	server := rig.Redis(t)
	r := rig.OnRedis(t, server)
	r.LoggedShops(shops, rig.NeverDue)
	daemon := r.Daemon("a")
	r.AwaitSettled(shops)

	server.Kill()
	daemon.AwaitLog("no longer running a list")
	require.Empty(t, loadsOver(r, time.Second, daemon), "there is nowhere to write")
	began := time.Now()
	server.Restart()
	r.AwaitSettled(shops)
	loads := r.Loads(began)
	require.Equal(t, 1, loads[0].IDs[0], "the hottest key")
	require.LessOrEqual(t, rig.Loaded(loads), 3*shops)
}

func TestRedisRefusesWrites(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setting, broken, mended, cause string }{
		"out of memory":    {"maxmemory", "1", "0", "OOM"},
		"too few replicas": {"min-replicas-to-write", "1", "0", "NOREPLICAS"},
		"read-only":        {cause: "READONLY"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const shops = 100
			server := rig.Redis(t)
			r := rig.OnRedis(t, server)
			r.LoggedShops(shops, 2*time.Second)
			daemon := r.Daemon("a")
			r.AwaitSettled(shops)

			client, ctx := server.Client(), t.Context()
			if c.setting != "" {
				require.NoError(t, client.ConfigSet(ctx, c.setting, c.broken).Err())
			} else {
				silent := rig.Redis(t)
				silent.Stop()
				require.NoError(t, client.Do(ctx, "replicaof", "127.0.0.1", silent.Port).Err())
			}
			r.Rename("new")
			daemon.AwaitLog(c.cause)
			require.LessOrEqual(t, len(loadsOver(r, 3*time.Second, daemon)), 12, "loads that cannot be written back off")
			require.True(t, r.AllNamed(rig.ShopKeys(shops), "old"))

			if c.setting != "" {
				require.NoError(t, client.ConfigSet(ctx, c.setting, c.mended).Err())
			} else {
				require.NoError(t, client.Do(ctx, "replicaof", "no", "one").Err())
			}
			r.AwaitShops(shops, "new")
		})
	}
}

// repeatedly does something every few milliseconds, until stop is called or the test ends.
func repeatedly(t *testing.T, pause time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(pause); ctx.Err() == nil; <-ticks {
			do(context.Background())
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestListThatDoesNotFitInRedis(t *testing.T) {
	t.Parallel()
	const shops = 1200
	server := rig.Redis(t, "--maxmemory", "5mb", "--maxmemory-policy", "allkeys-random")
	r := rig.OnRedis(t, server)
	r.LoggedShops(shops, rig.NeverDue)
	r.Exec("UPDATE shop SET name = repeat('x', 4000)")
	daemon := r.Daemon("a")
	r.Await("evictions", func() bool { return server.Info("evicted_keys") != "0" })

	// Until the ration is spent and the first fills have settled, the load is that of a refill.
	r.Await("the load to die down", func() bool { return rig.Loaded(loadsOver(r, 3*time.Second, daemon)) < shops/3 })
	require.InDelta(t, shops/6, rig.Loaded(loadsOver(r, 3*time.Second, daemon)), shops/6-1, "refills go on, slowly")
}

// Deleting them is eviction at its worst: every one of them, all the time.
func TestOwnKeysKeepVanishing(t *testing.T) {
	t.Parallel()
	const shops = 200
	r := rig.New(t)
	r.LoggedShops(shops, rig.NeverDue)
	r.Exec("UPDATE preheat.lists SET ttl = ttl * 2") // a runner with no record reloads an edited list
	daemon := r.Daemon("a")
	r.AwaitSettled(shops)

	began := time.Now()
	repeatedly(t, 20*time.Millisecond, func(ctx context.Context) {
		if own := r.Redis.Keys(ctx, "preheatd:*").Val(); len(own) > 0 {
			r.Redis.Del(ctx, own...)
		}
	})
	r.Exec("UPDATE preheat.lists SET paused = true")
	daemon.AwaitLog("no longer running a list")
	runners := strings.Count(daemon.Stderr(), "\trunning a list")
	r.Exec("UPDATE preheat.lists SET paused = false")
	r.Await("a new runner", func() bool { return strings.Count(daemon.Stderr(), "\trunning a list") > runners })
	r.Throughout(2*time.Second, "it reloads nothing", func() bool { return len(r.Loads(began)) == 0 })

	r.Daemon("b")
	require.LessOrEqual(t, rig.Loaded(loadsOver(r, 3*time.Second, daemon)), shops, "one reload, by the replica that never ran the list")
	r.Del(key)
	r.AwaitShops(shops, "old")
}

func TestApplicationFightsOverOneKey(t *testing.T) {
	t.Parallel()
	for name, fight := range map[string]func(context.Context, *rig.Rig){
		"deletes":              func(ctx context.Context, r *rig.Rig) { r.Redis.Del(ctx, key) },
		"writes expired value": func(ctx context.Context, r *rig.Rig) { r.Redis.Set(ctx, key, due(), time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.LoggedShops(10, rig.NeverDue)
			r.Proxied(&r.PostgresURL).SetLatency(20 * time.Millisecond) // so that the application wins every race
			daemon := r.Daemon("a", "--tick", "1s")
			r.AwaitSettled(10)

			stop := repeatedly(t, 5*time.Millisecond, func(ctx context.Context) { fight(ctx, r) })
			loads := loadsOver(r, 4*time.Second, daemon)
			require.NotEmpty(t, loads)
			require.LessOrEqual(t, rig.Loaded(loads), 20)
			stop()
			r.AwaitSettled(10)
			r.AwaitShops(10, "old")
		})
	}
}

func TestLargeValuesGoInSmallBatches(t *testing.T) {
	t.Parallel()
	const shops, size = 120, 100_000
	server := rig.Redis(t, "--slowlog-log-slower-than", "0", "--slowlog-max-len", "100000")
	r := rig.OnRedis(t, server)
	r.LoggedShops(shops, rig.NeverDue)
	r.Exec("UPDATE shop SET name = repeat('x', $1)", size)
	r.Daemon("a", "--tick", "1s")
	r.AwaitSettled(shops)

	loads := r.Loads(time.Time{})
	require.LessOrEqual(t, len(loads[0].IDs), 32, "the size is not known yet")
	for _, load := range loads[1:] {
		require.LessOrEqual(t, len(load.IDs)*size, 1<<20)
	}
	commands, err := server.Client().SlowLogGet(t.Context(), -1).Result()
	require.NoError(t, err)
	swapped := 0
	for _, command := range commands {
		// The log shortens a long argument, and says by how much.
		if text := strings.Join(command.Args, " "); strings.HasPrefix(text, "evalsha") && strings.Contains(text, "more bytes") {
			var keys int
			_, err := fmt.Sscan(command.Args[2], &keys)
			require.NoError(t, err)
			require.LessOrEqual(t, keys*size, 256<<10+size)
			swapped += keys
		}
	}
	require.GreaterOrEqual(t, swapped, shops)
}

func TestPastTheLimits(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(3, rig.NeverDue)
	for sql, cause := range map[string]string{
		"INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', repeat('9', 513))": "id_has_1_to_512_bytes",
		"UPDATE preheat.lists SET shards = 257":                                      "shards_is_1_to_256",
		`UPDATE preheat.id_sets SET ids = 20000000;
		 INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', '4')`: "at_most_20_million_ids",
		`INSERT INTO preheat.lists (name, key_pattern, query, ttl)
		 SELECT n, n, 'SELECT 1', '1 hour' FROM generate_series(1, 10000) n`: "10,000 lists at most",
	} {
		_, err := r.DB.Exec(t.Context(), sql)
		require.ErrorContains(t, err, cause)
	}

	r.Exec("UPDATE shop SET name = repeat('x', 16 * 1024 * 1024) WHERE id = 1")
	last := due()
	r.Set(key, last, 0)
	r.Daemon("a", "--tick", "1s")
	r.Await("the report", func() bool { return len(r.ShardReport("shops", 0).Troubles) == 1 })
	require.Contains(t, r.ShardReport("shops", 0).Troubles[0].Cause, "over the size limit of 16 MiB")
	require.Equal(t, last, r.Get(key))
	require.True(t, r.AllNamed([]string{"shop:2", "shop:3"}, "old"))
}
