package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// faultLength outlasts a lock, which has four ticks, and a query's timeout.
const faultLength = 6 * rig.Tick

// fault is one way to break things. inject returns what mends them.
type fault struct {
	name   string
	inject func(*world, *rand.Rand) (heal func())
}

// Faults of different groups may be in force together.
var faultGroups = [][]fault{
	{
		{"a runner is frozen past its lock", (*world).freezeRunner},
		{"a runner is killed", (*world).killRunner},
		{"swap replies are lost", (*world).loseReplies},
		{"a swap arrives late", (*world).delaySwap},
	},
	{
		{"FLUSHALL", func(w *world, _ *rand.Rand) func() { w.do("flushall"); return func() {} }},
		{"SCRIPT FLUSH", func(w *world, _ *rand.Rand) func() { w.do("script", "flush"); return func() {} }},
		{"Redis restarts empty", (*world).restartRedis},
		{"a failover rolls back writes", (*world).rollBackRedis},
		{"Redis is read-only", (*world).demoteRedis},
		{"Redis is out of memory", (*world).exhaustRedis},
		{"Redis evicts", (*world).crowdRedis},
		{"Redis is black-holed", func(w *world, _ *rand.Rand) func() { w.redisProxy.BlackHole(); return w.redisProxy.Heal }},
	},
	{
		{"Postgres restarts", func(w *world, _ *rand.Rand) func() { w.postgres.Stop(); return w.postgres.Restart }},
		{"a table is locked", (*world).lockTable},
		{"Postgres is slow", (*world).slowPostgres},
		{"Postgres is black-holed", func(w *world, _ *rand.Rand) func() { w.postgresProxy.BlackHole(); return w.postgresProxy.Heal }},
	},
}

// injectEach injects every fault once, in a random order and company.
func (w *world) injectEach(random *rand.Rand) {
	rounds := make([][]fault, 8)
	for _, group := range faultGroups {
		for i, round := range random.Perm(len(rounds))[:len(group)] {
			rounds[round] = append(rounds[round], group[i])
		}
	}
	for _, round := range rounds {
		healthy := w.checker.excuse()
		var heals []func()
		for _, f := range round {
			w.t.Log(time.Now().Format("15:04:05.000"), f.name)
			heals = append(heals, f.inject(w, random))
			w.injected[f.name]++
		}
		w.pass(faultLength)
		for _, heal := range slices.Backward(heals) {
			heal()
		}
		healthy()
		w.pass(upTo(random, 1500*time.Millisecond))
		w.requireNoViolation()
	}
}

// do runs a command in Redis.
func (w *world) do(args ...any) {
	require.NoError(w.t, w.redis.Client().Do(w.t.Context(), args...).Err(), "%v", args)
}

// awaitLoad gives a daemon a moment to get between a snapshot and its swap.
func (w *world) awaitLoad(d *daemon) {
	for began, loading := time.Now(), false; !loading && time.Since(began) < faultLength; time.Sleep(5 * time.Millisecond) {
		_ = w.rig.DB.QueryRow(w.t.Context(), `SELECT true FROM pg_stat_activity WHERE application_name = $1 AND wait_event = 'PgSleep'`,
			d.name).Scan(&loading) // no row is an error too
	}
}

func (w *world) freezeRunner(random *rand.Rand) func() {
	d := pick(random, w.daemons)
	w.awaitLoad(d)
	return w.freeze(d)
}

func (w *world) freeze(d *daemon) (thaw func()) {
	require.NoError(w.t, d.Signal(syscall.SIGSTOP))
	return func() { require.NoError(w.t, d.Signal(syscall.SIGCONT)) }
}

// killRunner always takes the last daemon, so that the others live long enough to show a leak.
func (w *world) killRunner(*rand.Rand) func() {
	last := len(w.daemons) - 1
	d := w.daemons[last]
	w.awaitLoad(d)
	require.NoError(w.t, d.Signal(syscall.SIGKILL))
	return func() { w.daemons[last] = w.startDaemon(d.name) }
}

// jobValue is in a request to Redis only if that is a swap.
const jobValue = `"by":"` + byJob + `"`

func (w *world) loseReplies(*rand.Rand) func() {
	for range 4 {
		w.redisProxy.DropReply(jobValue).Await()
	}
	return func() {}
}

func (w *world) delaySwap(*rand.Rand) func() {
	trap := w.redisProxy.HoldRequest(jobValue)
	trap.Await()
	return trap.Release
}

// betweenMasters keeps everyone from Redis until resume, so that no write goes unrecorded.
func (w *world) betweenMasters() (resume func()) {
	w.master.Lock()
	unlock := sync.OnceFunc(w.master.Unlock)
	w.t.Cleanup(unlock) // or a test that failed meanwhile would wait for its writers
	w.masters.Add(1)
	w.redisProxy.Cut()
	w.stopRecording()
	return func() {
		w.record()
		w.redisProxy.Heal()
		unlock()
	}
}

func (w *world) crashRedis() (restart func()) {
	resume := w.betweenMasters()
	w.redis.Kill()
	return func() {
		w.redis.Restart()
		rig.Eventually(w.t, rig.Patience, "Redis to answer", func() bool { return w.redis.Client().Ping(w.t.Context()).Err() == nil })
		resume()
	}
}

func (w *world) restartRedis(*rand.Rand) func() {
	dir := w.redis.Client().ConfigGet(w.t.Context(), "dir").Val()["dir"]
	require.NotEmpty(w.t, dir)
	require.NoError(w.t, os.Remove(filepath.Join(dir, "dump.rdb"))) // made for the recorder
	return w.crashRedis()
}

// rollBackRedis is a failover as clients see it: their connections break, and a
// master with another run id lacks the last second's writes.
func (w *world) rollBackRedis(*rand.Rand) func() {
	w.do("save")
	w.pass(time.Second)
	return w.crashRedis()
}

// demoteRedis makes it the replica of a master that never answers.
func (w *world) demoteRedis(*rand.Rand) func() {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	host, port, _ := strings.Cut(silent.Addr().String(), ":")
	w.do("replicaof", host, port)
	return func() {
		resume := w.betweenMasters()
		w.do("client", "kill", "type", "normal") // with the commands that they have already sent
		w.do("replicaof", "no", "one")
		require.NoError(w.t, silent.Close())
		resume()
	}
}

func (w *world) exhaustRedis(*rand.Rand) func() {
	w.do("config", "set", "maxmemory", "1")
	return func() { w.do("config", "set", "maxmemory", "0") }
}

// crowdRedis fills Redis with other keys, so that it evicts among all that have a TTL, locks too.
func (w *world) crowdRedis(random *rand.Rand) func() {
	const headroom, fillerSize = 256 << 10, 16 << 10
	policy := []string{"volatile-lru", "volatile-random", "volatile-ttl"}[random.IntN(3)]
	before, _ := w.checker.verdict()
	used := number(w.redis.Info("used_memory")) - number(w.redis.Info("mem_not_counted_for_evict"))
	w.do("config", "set", "maxmemory-policy", policy, "maxmemory", used+headroom)

	ctx, stop := context.WithCancel(w.t.Context())
	var filling sync.WaitGroup
	var fillers []string
	filling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(30 * time.Millisecond) {
			key := fmt.Sprint("filler:", len(fillers))
			fillers = append(fillers, key)
			w.redis.Client().Set(w.t.Context(), key, make([]byte, fillerSize), 24*time.Hour) // Redis may find no room
		}
	})
	w.t.Cleanup(filling.Wait)
	return func() {
		w.rig.Await("a list's key to be evicted by "+policy, func() bool {
			seen, _ := w.checker.verdict()
			return seen.races[evicted] > before.races[evicted]
		})
		stop()
		filling.Wait()
		w.do("config", "set", "maxmemory-policy", "noeviction", "maxmemory", 0)
		require.NoError(w.t, w.redis.Client().Del(w.t.Context(), fillers...).Err())
	}
}

func (w *world) lockTable(random *rand.Rand) func() {
	conn, err := pgx.Connect(w.t.Context(), w.postgres.URL())
	require.NoError(w.t, err)
	unlock := func() { _ = conn.Close(context.Background()) }
	w.t.Cleanup(unlock)
	_, err = conn.Exec(w.t.Context(), "BEGIN; LOCK TABLE "+pick(random, lists).name)
	require.NoError(w.t, err)
	return unlock
}

func (w *world) slowPostgres(random *rand.Rand) func() {
	w.postgresProxy.SetLatency(200*time.Millisecond + upTo(random, time.Second))
	return w.postgresProxy.Heal
}
