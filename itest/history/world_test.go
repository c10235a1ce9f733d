package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

const idsPerList = 64

// list has a table and a key prefix of its name.
type list struct {
	name, format string
	ttl          time.Duration
	// shards splits it among replicas.
	shards int
	// read lists have Go clients too, which fill and settle keys before a daemon would.
	read, followed bool
	// padding makes values so large that they are swapped in a transaction.
	padding int
	// slides and migrates are who else changes its expiries.
	slides, migrates bool
	// early lists have writers that set a key before they commit.
	early bool
}

// On the lists with a long ttl, no routine refresh comes to hide an older row.
var lists = []list{
	{name: "brief", format: "envelope", ttl: 4 * time.Second, shards: 1, read: true},
	{name: "brief_raw", format: "raw", ttl: 5 * time.Second, shards: 1},
	{name: "lasting", format: "envelope", ttl: time.Hour, shards: 2},
	{name: "lasting_raw", format: "raw", ttl: time.Hour, shards: 1, read: true},
	{name: "lasting_hutool", format: "hutool", ttl: time.Hour, shards: 1},
	{name: "lasting_large", format: "envelope", ttl: time.Hour, shards: 1, padding: 3000},
	{name: "followed", format: "envelope", ttl: time.Hour, shards: 1, read: true, followed: true},
	{name: "sliding", format: "envelope", ttl: time.Hour, shards: 1, slides: true},
	{name: "sliding_raw", format: "raw", ttl: time.Hour, shards: 1, slides: true, read: true},
	{name: "sliding_brief", format: "raw", ttl: 5 * time.Second, shards: 1, slides: true},
	{name: "sliding_followed", format: "raw", ttl: time.Hour, shards: 1, slides: true, followed: true},
	{name: "migrating", format: "envelope", ttl: time.Hour, shards: 1, migrates: true},
	{name: "migrating_raw", format: "raw", ttl: time.Hour, shards: 1, migrates: true, read: true},
	{name: "early", format: "envelope", ttl: time.Hour, shards: 1, early: true},
	{name: "early_raw", format: "raw", ttl: time.Hour, shards: 1, early: true},
	{name: "early_brief", format: "raw", ttl: 5 * time.Second, shards: 1, early: true},
}

func (l list) key(id int) string { return fmt.Sprint(l.name, ":", id) }

// versioned reports whether its format has a $version.
func (l list) versioned() bool { return l.format == "envelope" }

func (l list) expiriesMove() bool { return l.slides || l.migrates }

// brief reports whether its keys come due during a test.
func (l list) brief() bool { return l.ttl < time.Minute }

// noticesCommits reports whether a commit reaches Redis soon with no help from the application.
func (l list) noticesCommits() bool { return l.followed || l.brief() }

// world is the servers, and everyone who works on them.
type world struct {
	t      *testing.T
	seed   uint64
	binary string
	began  time.Time

	postgres *rig.PostgresServer
	redis    *rig.RedisServer
	// Daemons and warm go through both proxies, and readers through Redis's.
	// Writers go direct: one whose SET arrived late would make a race of its own.
	postgresProxy, redisProxy *rig.FaultProxy
	rig                       *rig.Rig
	daemons                   []*daemon

	checker  *checker
	recorder *recorder
	// master is held by a writer for each step in Redis, and exclusively while the master changes.
	master  sync.RWMutex
	masters atomic.Int64 // how many changes there have been

	actors     sync.WaitGroup
	acting     sync.RWMutex // held by each actor for an operation, and exclusively to keep all quiet
	stopActors context.CancelFunc
	caches     []*client.Cache[int, row]

	commits, reads, warmed atomic.Int64
	superseded             atomic.Int64 // keys that warm was refused
	uncommitted            uncommitted
	injected               map[string]int
}

type daemon struct {
	*rig.Process
	name string
}

// seedOr returns HISTORY_SEED if that is set.
func seedOr(t *testing.T, seed uint64) uint64 {
	if text := os.Getenv("HISTORY_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		require.NoError(t, err, "HISTORY_SEED")
	}
	t.Logf("HISTORY_SEED=%d", seed)
	return seed
}

// newWorld returns once three replicas of binary have filled every key.
func newWorld(t *testing.T, binary string, seed uint64) *world {
	w := &world{t: t, seed: seed, binary: binary, postgres: rig.Postgres(t), redis: rig.Redis(t, evictionsUnlink...)}
	w.injected, w.uncommitted.times = map[string]int{}, map[string][]interval{}
	w.postgresProxy, w.redisProxy = rig.Proxy(t, w.postgres.URL()), rig.Proxy(t, w.redis.URL())
	w.rig = rig.On(t, w.postgres.URL()+"&pool_max_conns=16", w.redis.URL(), w.redis.Client())
	w.rig.PostgresURL, w.rig.RedisURL = w.postgresProxy.URL(), w.redisProxy.URL()
	w.rig.Exec(logLoad)
	for _, l := range lists {
		w.register(l)
	}
	w.rig.MustRun("follow", "setup")
	w.checker = newChecker(lists...)
	w.record()
	t.Cleanup(w.stopRecording)
	for _, name := range []string{"a", "b", "c"} {
		w.daemons = append(w.daemons, w.startDaemon(name))
	}
	w.rig.Await("the replicas to share the lists", func() bool {
		return !slices.ContainsFunc(w.daemons, func(d *daemon) bool { return w.shardsOf(d) < len(lists)/len(w.daemons) })
	})
	w.rig.Await("every key to be filled", func() bool { return len(w.differences()) == 0 })
	for _, l := range lists {
		if l.followed {
			w.rig.AwaitFollowing(l.name)
		}
	}

	var watcher sync.WaitGroup
	proxied := w.connect(w.redisProxy.Addr(), time.Second)
	watcher.Go(func() { w.watchHealth(t.Context(), proxied) })
	t.Cleanup(watcher.Wait)
	return w
}

// register gives the list a query that dawdles after its snapshot, so that writers overtake it.
func (w *world) register(l list) {
	logged := ""
	if l.early {
		logged = fmt.Sprintf("AND log_load('%s:' || id)", l.name)
	}
	w.rig.Exec(fmt.Sprintf(`
		CREATE TABLE %[1]s (id int PRIMARY KEY, version bigint NOT NULL);
		INSERT INTO %[1]s SELECT id, 1 FROM generate_series(1, %[2]d) id;
		INSERT INTO preheat.lists (name, key_pattern, format, ttl, shards, query) VALUES ('%[1]s', '%[1]s:*', '%[3]s', '%[4]v', %[5]d,
			$$WITH dawdle AS MATERIALIZED (SELECT pg_sleep(random() * 0.1))
			SELECT id, version, '%[6]s' AS by, repeat('x', %[7]d) AS padding FROM %[1]s, dawdle WHERE id = ANY($1) %[8]s$$);
		INSERT INTO preheat.hot_keys (list, id) SELECT '%[1]s', id FROM %[1]s`,
		l.name, idsPerList, l.format, l.ttl.Seconds(), l.shards, byJob, l.padding, logged))
	if l.followed {
		w.rig.Exec("UPDATE preheat.lists SET follow = ARRAY['public.' || name || '.id'] WHERE name = $1", l.name)
	}
}

// command runs the world's binary, under that application_name.
func (w *world) command(name string, args ...string) *exec.Cmd {
	command := w.rig.As(name).Command(append(args, "--query-timeout", "1500ms")...)
	command.Path = w.binary
	return command
}

func (w *world) startDaemon(name string) *daemon {
	command := w.command(name, "run", "--name", name, "--tick", rig.Tick.String(), "--listen", "127.0.0.1:0")
	return &daemon{Process: w.rig.Launch(command), name: name}
}

// shardsOf is how many shards a daemon has the lock of.
func (w *world) shardsOf(d *daemon) (held int) {
	for _, l := range lists {
		for shard := range l.shards {
			if w.rig.LockHolder(l.name, shard) == d.name {
				held++
			}
		}
	}
	return held
}

// random returns the generator of one actor.
func (w *world) random(actor int) *rand.Rand { return rand.New(rand.NewPCG(w.seed, uint64(actor))) }

// connect returns a Redis client that sends each command once.
func (w *world) connect(addr string, timeout time.Duration) *redis.Client {
	rdb := redis.NewClient(&redis.Options{
		Addr: addr, MaxRetries: -1, DialerRetries: 1, ReadTimeout: timeout, PoolSize: 64, ContextTimeoutEnabled: true,
	})
	w.t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

// differences says, for each key that does not hold its row's version, what it holds.
func (w *world) differences() map[string]string {
	differences := map[string]string{}
	for _, l := range lists {
		var versions []int64
		if w.rig.DB.QueryRow(w.t.Context(), "SELECT array_agg(version ORDER BY id) FROM "+l.name).Scan(&versions) != nil {
			differences[l.key(1)] = "Postgres does not answer" // a connection from before its restart
		}
		for i, version := range versions {
			key := l.key(i + 1)
			stored, _ := decode([]byte(w.rig.Get(key))) // an absent key has version 0
			recorded, awaitsPhase := w.checker.holds(key)
			if awaitsPhase && !l.brief() {
				continue
			}
			if stored.Version != version || recorded.Version != version {
				differences[key] = fmt.Sprintf("Postgres has version %d, Redis %d and the record %d", version, stored.Version, recorded.Version)
			}
		}
	}
	return differences
}

// quieten holds the actors until the daemons have made Redis equal Postgres.
func (w *world) quieten() {
	w.acting.Lock()
	defer w.acting.Unlock()
	for deadline := time.Now().Add(rig.Patience); ; {
		differences := w.differences()
		if len(differences) == 0 {
			break
		}
		if time.Now().After(deadline) {
			for key, difference := range differences {
				w.checker.reject(diverged, key, difference)
			}
			break
		}
		w.pass(250 * time.Millisecond)
	}
	for _, d := range w.daemons {
		if !d.Running() {
			w.t.Errorf("replica %s ended by itself", d.name)
		}
	}
}

// pass lets the actors work for a while.
func (w *world) pass(length time.Duration) {
	time.Sleep(length)
	w.checker.checkAges(time.Now())
}

// watchHealth counts a machine that is too busy to answer as a fault like any
// other: replicas lose their locks on it, and that is not what rule 3 is about.
func (w *world) watchHealth(ctx context.Context, proxied *redis.Client) {
	const every, stall = 100 * time.Millisecond, 2 * rig.Tick
	for ctx.Err() == nil {
		probe, cancel := context.WithTimeout(context.Background(), every+stall)
		time.Sleep(every)
		if errors.Join(proxied.Ping(probe).Err(), w.rig.DB.Ping(probe)) != nil {
			w.checker.excuse()()
		}
		cancel()
	}
}

func (w *world) requireNoViolation() {
	const shown = 5
	_, violations := w.checker.verdict()
	for _, v := range violations[:min(shown, len(violations))] {
		w.t.Error(v.text)
	}
	require.Zero(w.t, len(violations), "keys with a violation")
}
