package faults

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// outage prepares a rig for one kind of outage. begin returns what ends it.
type outage func(t *testing.T) (r *rig.Rig, begin func() (end func()))

var outages = map[string]outage{
	"restarted": func(t *testing.T) (*rig.Rig, func() func()) {
		postgres, server := rig.Postgres(t), rig.Redis(t)
		r := rig.On(t, postgres.URL(), server.URL(), server.Client())
		return r, func() func() { postgres.Kill(); return func() { postgres.Restart(); r.DB.Reset() } }
	},
	"locked": func(t *testing.T) (*rig.Rig, func() func()) {
		r := rig.New(t)
		return r, func() func() {
			tx := r.Begin("LOCK shop")
			return func() { require.NoError(t, tx.Rollback(t.Context())) }
		}
	},
	"slow": func(t *testing.T) (*rig.Rig, func() func()) {
		r := rig.New(t)
		proxy := r.Proxied(&r.PostgresURL)
		return r, func() func() { proxy.SetLatency(4 * time.Second); return proxy.Heal }
	},
	"black-holed": func(t *testing.T) (*rig.Rig, func() func()) {
		r := rig.New(t)
		proxy := r.Proxied(&r.PostgresURL)
		return r, func() func() { proxy.BlackHole(); return proxy.Heal }
	},
}

func TestOutageKeepsTheLastValues(t *testing.T) {
	t.Parallel()
	for name, prepare := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const shops, ttl, hardTTL = 30, 3 * time.Second, 6 * time.Second
			r, begin := prepare(t)
			r.Shops(shops, ttl, "hard_ttl = '6 s'")
			r.Daemon("a", "--query-timeout", "1s", "--tick", "1s")
			r.Daemon("b", "--query-timeout", "1s", "--tick", "1s")
			r.Await("the fills to settle", func() bool {
				report := r.ShardReport("shops", 0)
				return report.Keys == shops && report.Unchecked+report.Missing+report.Provisional == 0
			})

			end := begin()
			var last []rig.Envelope
			r.Await("every value to be past its logical expiry", func() bool {
				last = r.Envelopes(rig.ShopKeys(shops)...)
				return !slices.ContainsFunc(last, func(e rig.Envelope) bool { return e.ExpireTime > time.Now().UnixMilli() })
			})
			r.Throughout(hardTTL-ttl+time.Second, "the values outlive their hard TTL", func() bool { return r.AllNamed(rig.ShopKeys(shops), "old") })
			require.Equal(t, last, r.Envelopes(rig.ShopKeys(shops)...), "the logical expiry is not extended")
			require.Equal(t, shops, r.ShardReport("shops", 0).Overdue)

			end()
			r.Rename("new")
			r.AwaitShops(shops, "new")
		})
	}
}

func TestWhatAnOutageDoesNotKeep(t *testing.T) {
	t.Parallel()
	const maxStale = 4 * time.Second
	r := rig.New(t)
	r.Shops(1, 2*time.Second, "hard_ttl = '3 s'")
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl, format) VALUES ('raw', 'raw', 'SELECT 1', '3 s', 'raw')`)
	proxy := r.Proxied(&r.PostgresURL)
	r.Daemon("a", "--max-stale", maxStale.String(), "--tick", "1s")
	r.Await("both keys", func() bool { return r.Get(key) != "" && r.Get("raw") != "" })

	proxy.Cut()
	cut := time.Now()
	var last time.Duration
	r.Await("the value to be kept until its maximum age", func() bool {
		last = time.Duration(r.Envelope(key).ExpireTime) * time.Millisecond
		return (r.Redis.PExpireTime(t.Context(), key).Val() - last - maxStale).Abs() <= time.Millisecond
	})
	require.Less(t, r.TTL("raw"), 3*time.Second-time.Since(cut)+500*time.Millisecond, "raw is not extended")
	r.Await("both to expire", func() bool { return r.Redis.Exists(t.Context(), key, "raw").Val() == 0 })
}

func TestDaemonStartsDuringAnOutage(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(3, rig.NeverDue)
	postgres, redis := r.Proxied(&r.PostgresURL), r.Proxied(&r.RedisURL)
	postgres.Cut()
	redis.Cut()
	daemon := r.Start("run", "--listen", "127.0.0.1:0")
	daemon.AwaitLog("waiting for the servers")
	postgres.Heal()
	r.Throughout(2*time.Second, "it waits for Redis", daemon.Running)
	redis.Heal()
	r.AwaitShops(3, "old")
}

func TestDaemonStopsWhilePostgresIsSilent(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(30, 2*time.Second)
	proxy := r.Proxied(&r.PostgresURL)
	daemon := r.Daemon("a")
	r.AwaitShops(30, "old")
	proxy.BlackHole()
	daemon.AwaitLog("the registry cannot be read")

	require.NoError(t, daemon.Signal(syscall.SIGTERM))
	rig.Eventually(t, 10*time.Second, "an end before pgx gives its connections up", func() bool { return !daemon.Running() })
	daemon.Succeed()
}

func TestRecoveryIsNoStampede(t *testing.T) {
	t.Parallel()
	const shops, perSecond, batch = 1000, 400, 40
	r := rig.New(t)
	r.LoggedShops(shops, rig.NeverDue, "max_keys_per_second = 400")
	r.SetShops(shops, "old")
	proxy := r.Proxied(&r.PostgresURL)
	r.Daemon("a", "--tick", "1s")
	r.Await("the first sweep", func() bool { report := r.ShardReport("shops", 0); return report.Keys == shops && report.Unchecked == 0 })

	proxy.Cut()
	require.NoError(t, r.Redis.FlushAll(t.Context()).Err())
	r.Await("the hottest keys to have failed", func() bool { return r.ShardReport("shops", 0).Failing >= 5*32 })
	began := time.Now()
	proxy.Heal()
	r.AwaitSettled(shops)

	loads := r.Loads(began)
	require.Equal(t, 2*shops, rig.Loaded(loads), "one fill and one settle each, so none has lapsed")
	var early []int
	for _, load := range loads[:8] { // one finds Postgres back; the six after it run side by side
		early = append(early, load.IDs...)
	}
	for id := 1; id <= 2*batch; id++ {
		require.Contains(t, early, id, "the hottest keys go first")
	}
	for i, first := range loads {
		second := slices.DeleteFunc(slices.Clone(loads[i:]), func(l rig.Load) bool { return l.At.Sub(first.At) >= time.Second })
		require.LessOrEqual(t, rig.Loaded(second), perSecond+4*batch, "booked batches may start late, and together")
	}
}

// The refill takes longer than a fill lives.
func TestFillsSettleDuringALongRefill(t *testing.T) {
	t.Parallel()
	const shops, fillLife = 700, 6 * time.Second
	r := rig.New(t)
	r.LoggedShops(shops, 4*time.Second, "hard_ttl = '6 s'", "max_keys_per_second = 100")
	r.Daemon("a", "--tick", "1s")
	r.Await("the first fill", func() bool { return r.Get(key) != "" })
	filled := time.Now()
	loadsOfHottest := func() (at []time.Time) {
		for _, load := range r.Loads(time.Time{}) {
			if slices.Contains(load.IDs, 1) {
				at = append(at, load.At)
			}
		}
		return at
	}
	r.Throughout(fillLife+time.Second, "the hottest key never lapses", func() bool { return r.Get(key) != "" })
	require.WithinRange(t, loadsOfHottest()[1], filled.Add(time.Second), filled.Add(fillLife))
	require.Empty(t, r.Get("shop:700"), "the refill is still under way")
}
