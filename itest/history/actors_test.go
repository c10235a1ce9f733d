package history

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

// The actors crowd on a few ids of each list, which makes races. The crowd moves
// on, and leaves what it has done to the daemons for longer than they may take.
const (
	crowdedIDs = 8
	crowdStep  = 300 * time.Millisecond
)

func (w *world) crowdedID(offset int) int {
	return 1 + (int(time.Since(w.began)/crowdStep)+offset)%idsPerList
}

// startWork starts writers, as many readers, loops of warm, and those who move expiries.
func (w *world) startWork(writers int, readEvery time.Duration) {
	ctx, stop := context.WithCancel(context.Background())
	w.stopActors, w.began = stop, time.Now()
	direct, proxied := w.connect(w.redis.Addr(), time.Minute), w.connect(w.redisProxy.Addr(), time.Second)
	w.t.Cleanup(w.stopWork)

	var tables []*table
	var readers []*client.Cache[int, row]
	for _, l := range lists {
		tables = append(tables, &table{world: w, list: l, rdb: direct, cache: w.newCache(l, direct)})
		if l.read { // two, as in two processes
			readers = append(readers, w.newCache(l, proxied), w.newCache(l, proxied))
		}
	}
	actor := 0
	repeat := func(pause time.Duration, act func(*rand.Rand)) {
		actor++
		random := w.random(actor)
		w.actors.Go(func() {
			for ctx.Err() == nil {
				w.acting.RLock()
				act(random)
				w.acting.RUnlock()
				time.Sleep(upTo(random, 2*pause))
			}
		})
	}
	for range writers {
		repeat(25*time.Millisecond, func(random *rand.Rand) {
			t := pick(random, tables)
			t.write(w.t.Context(), random, w.crowdedID(random.IntN(crowdedIDs)), t.list.anyWay(random))
		})
		repeat(readEvery, func(random *rand.Rand) {
			if _, err := pick(random, readers).Get(ctx, w.crowdedID(random.IntN(crowdedIDs))); err == nil {
				w.reads.Add(1)
			}
		})
	}
	warmed := slices.DeleteFunc(slices.Clone(lists), func(l list) bool { return l.early })
	for range 2 {
		repeat(200*time.Millisecond, func(random *rand.Rand) { w.warm(ctx, pick(random, warmed)) })
	}
	for _, t := range tables {
		if t.list.expiriesMove() {
			repeat(50*time.Millisecond, func(random *rand.Rand) { t.moveExpiry(w.t.Context(), random, w.crowdedID(random.IntN(crowdedIDs))) })
			for range 2 {
				repeat(100*time.Millisecond, func(random *rand.Rand) { t.writeApart(w.t.Context(), random) })
			}
		}
		if t.list.slides {
			repeat(20*time.Millisecond, func(*rand.Rand) { t.slide(w.t.Context(), busyIDs...) })
		}
	}
}

// stopWork lets each writer finish, and kills warm and closes the clients with their fills unsettled.
func (w *world) stopWork() {
	w.stopActors()
	w.actors.Wait()
	for _, cache := range w.caches {
		_ = cache.Close()
	}
	w.checker.orphanFills(time.Now())
}

func pick[T list | *table | *daemon | *client.Cache[int, row]](random *rand.Rand, from []T) T {
	return from[random.IntN(len(from))]
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func (w *world) newCache(l list, rdb *redis.Client) *client.Cache[int, row] {
	load := func(ctx context.Context, ids []int) (map[int]row, error) {
		rows, _ := w.rig.DB.Query(ctx, "SELECT id, version FROM "+l.name+" WHERE id = ANY($1)", ids) // rows reports the error
		found, next := map[int]row{}, row{By: byClient}
		_, err := pgx.ForEachRow(rows, []any{&next.ID, &next.Version}, func() error { found[next.ID] = next; return nil })
		time.Sleep(rand.N(30 * time.Millisecond))
		return found, err
	}
	cache, err := client.New(rdb, load, client.Config{
		KeyPattern: l.name + ":*", TTL: l.ttl, Format: l.format, LoadTimeout: time.Second, OnError: func(error) {},
	})
	require.NoError(w.t, err)
	w.caches = append(w.caches, cache)
	return cache
}

// warm runs on the crowded ids. It may fail, as faults make it, but not crash.
func (w *world) warm(ctx context.Context, l list) {
	var ids []string
	for offset := range crowdedIDs {
		ids = append(ids, strconv.Itoa(w.crowdedID(offset)))
	}
	var stdout, stderr bytes.Buffer
	command := w.command("warm", "warm", "--list", l.name, "--ids", strings.Join(ids, ","), "--json")
	command.Stdout, command.Stderr = &stdout, &stderr
	process, err := throwaway.StartProcess(command)
	if !assert.NoError(w.t, err) {
		return
	}
	_ = process.Wait(ctx)
	process.Kill()
	assert.LessOrEqual(w.t, command.ProcessState.ExitCode(), 1, stderr.String())
	var summary struct{ Superseded int64 }
	if json.Unmarshal(stdout.Bytes(), &summary) == nil {
		w.warmed.Add(1)
		w.superseded.Add(summary.Superseded)
	}
}

// table is an application's side of one list. It keeps the preconditions: one writer
// at a time works on a row, and deletes the key if its commit has come too late.
type table struct {
	*world
	list  list
	rdb   *redis.Client
	cache *client.Cache[int, row]
	rows  [idsPerList + 1]sync.Mutex
}

// commitWithin is how soon after its DEL an application must commit.
const commitWithin = time.Second

// way is what a writer does in Redis around its commit.
type way int

const (
	commitOnly way = iota
	setThenCommit
	commitThenSet
	commitThenClientSet
	commitThenInvalidate
	deleteThenCommit
	commitThenDelete
)

func (l list) anyWay(random *rand.Rand) way {
	switch choice := random.IntN(100); {
	case choice < 15 && l.noticesCommits():
		return commitOnly
	case choice < 50 && l.early:
		return setThenCommit
	case choice < 50:
		return commitThenSet
	case choice < 58:
		return commitThenClientSet
	case choice < 66:
		return commitThenInvalidate
	case choice < 78:
		return deleteThenCommit
	default:
		return commitThenDelete
	}
}

func (t *table) write(ctx context.Context, random *rand.Rand, id int, how way) {
	if !t.rows[id].TryLock() {
		return
	}
	defer t.rows[id].Unlock()
	key := t.list.key(id)
	del := func() error { return t.rdb.Del(ctx, key).Err() }
	step := del
	var version int64
	// unlessTimely is the step after a commit that the writer has already acted on.
	began, master := time.Now(), t.masters.Load()
	unlessTimely := func(acted bool, within time.Duration) error {
		if acted && time.Since(began) < within && t.masters.Load() == master {
			return nil
		}
		return del()
	}

	switch how {
	case commitOnly:
		version = t.commit(ctx, id)
		_ = t.onMaster(func() error { t.tell(ctx, commits, key, version); return nil })
		return
	case setThenCommit:
		written, err := t.setEarly(ctx, random, id)
		step = func() error { return unlessTimely(err == nil && written == version, earlyBy) }
	case commitThenSet:
		step = func() error { return t.set(ctx, random, row{ID: id, Version: version, By: byApp}) }
	case commitThenClientSet:
		step = func() error { return t.cache.Set(ctx, id, row{ID: id, Version: version, By: byApp}) }
	case commitThenInvalidate:
		step = func() error { return t.cache.Invalidate(ctx, id) }
	case deleteThenCommit:
		deleted := t.onMaster(del) == nil
		commitAt := began.Add(upTo(random, commitWithin*9/10))
		t.moveFill(ctx, random, id, commitAt)
		time.Sleep(time.Until(commitAt))
		step = func() error { return unlessTimely(deleted, commitWithin) }
	}
	version = t.commit(ctx, id)
	for ctx.Err() == nil && t.onMaster(func() error {
		if err := step(); err != nil {
			return err
		}
		t.tell(ctx, announcements, key, version)
		return nil
	}) != nil {
		step = del // an application that cannot write a key must at least delete it
		time.Sleep(50 * time.Millisecond)
	}
}

// tell ignores errors: a message that is lost costs one check, and must not change what the writer does.
func (t *table) tell(ctx context.Context, channel, key string, version int64) {
	t.rdb.Publish(ctx, channel, fmt.Sprint(key, " ", version))
}

func (t *table) onMaster(step func() error) error {
	t.master.RLock()
	defer t.master.RUnlock()
	return step()
}

// commit tries until it knows the version that it has made.
func (t *table) commit(ctx context.Context, id int) (version int64) {
	for ctx.Err() == nil &&
		t.rig.DB.QueryRow(ctx, "UPDATE "+t.list.name+" SET version = version + 1 WHERE id = $1 RETURNING version", id).Scan(&version) != nil {
		time.Sleep(50 * time.Millisecond)
	}
	t.commits.Add(1)
	return version
}

// wrappers take a row and its expiry.
var wrappers = map[string]string{
	// The version field never changes, so only the rest can tell two values apart.
	"envelope": `{"version":"app","expireTime":%[2]d,"data":%[1]s}`,
	"hutool":   `{"data":%s,"expireTime":%d}`,
}

// set writes a value that is due at once or is not, with a Redis TTL or without.
func (t *table) set(ctx context.Context, random *rand.Rand, r row) error {
	value, _ := json.Marshal(r) // plain fields
	life := []time.Duration{time.Second, t.list.ttl}[random.IntN(2)]
	redisTTL := life
	if wrapper := wrappers[t.list.format]; wrapper != "" {
		value = fmt.Appendf(nil, wrapper, value, time.Now().Add(life).UnixMilli())
		if r.By != byEarlyApp || random.IntN(2) == 0 {
			redisTTL = 2 * time.Hour
		}
	}
	value = append(value, strings.Repeat(" ", t.list.padding)...)
	if random.IntN(4) == 0 {
		redisTTL = 0
	}
	return t.rdb.Set(ctx, t.list.key(r.ID), value, redisTTL).Err()
}
