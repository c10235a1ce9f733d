package coord

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// silencesOfTheDead is how often in a row a master must fail to answer, while others do.
	silencesOfTheDead = 2
	// spareNames is enough to find a live node, even if half of them are dead.
	spareNames = 20
	// evictionMemory outlasts the pauses that preheatd's own restraint brings about.
	evictionMemory = 2 * time.Minute
)

// master is what was last seen of the master at one address.
type master struct {
	id       string // empty if it has never answered
	evicted  string // its count of evicted keys
	silences int
}

// watch is what calls of [Coord.Masters] have shown.
type watch struct {
	mu        sync.Mutex
	masters   map[string]master // by address
	first     []string          // the earliest complete answer
	evictedAt time.Time
}

// Masters returns an id for each master, which a restart or a promotion changes.
// A cluster node that does not answer keeps its last id, if it has one. The
// daemon calls it every tick, and the Coord learns from it which nodes are dead
// and whether Redis evicts.
func (b *Coord) Masters(ctx context.Context) (ids []string, err error) {
	var mu sync.Mutex
	seen := map[string]master{}
	ask := func(ctx context.Context, node *redis.Client) error {
		answer, err := identify(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		seen[node.Options().Addr] = answer
		return err
	}
	switch rdb := b.rdb.(type) {
	case *redis.ClusterClient:
		err = rdb.ForEachMaster(ctx, ask)
	case *redis.Client:
		err = ask(ctx, rdb)
	}
	return b.watch.record(seen), failed("identify the Redis masters", err)
}

func identify(ctx context.Context, node *redis.Client) (master, error) {
	info := node.InfoMap(ctx, "server", "replication", "stats")
	if info.Err() != nil {
		return master{}, info.Err()
	}
	if info.Item("Replication", "role") != "master" {
		return master{}, fmt.Errorf("%s has become a replica", node.Options().Addr)
	}
	// The run id alone would miss a master that was a replica for a while, and was promoted again.
	id := fmt.Sprintf("%.16s/%.16s", info.Item("Server", "run_id"), info.Item("Replication", "master_replid2"))
	return master{id: id, evicted: info.Item("Stats", "evicted_keys")}, nil
}

// record returns the ids of all masters, or none unless each is known.
func (w *watch) record(seen map[string]master) (ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	answers := 0
	for addr, now := range seen {
		if last := w.masters[addr]; now.id == "" {
			last.silences++
			seen[addr] = last
		} else if answers++; now.id == last.id && now.evicted != last.evicted {
			w.evictedAt = time.Now()
		}
		ids = append(ids, seen[addr].id)
	}
	if answers == 0 {
		return nil // the fault may be at this end
	}
	w.masters = seen
	if slices.Sort(ids); ids[0] == "" {
		return nil
	}
	if w.first == nil {
		w.first = ids
	}
	return ids
}

// Evicting reports whether a master has lately evicted keys for lack of memory.
func (b *Coord) Evicting() bool {
	b.watch.mu.Lock()
	defer b.watch.mu.Unlock()
	return time.Since(b.watch.evictedAt) < evictionMemory
}

func (w *watch) firstMasters() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.first
}

func (w *watch) dead() (addrs []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for addr, m := range w.masters {
		if m.silences >= silencesOfTheDead {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// key is the Redis key of one of preheatd's own names. While its cluster node is
// dead, it is the first spare name on a live one: a lock or a cap there would
// otherwise stop all of a list's keys. Every daemon comes to the same name.
func (b *Coord) key(name string) string {
	key := b.prefix + name
	for spare := range spareNames {
		if !b.OnDeadNode(key) {
			return key
		}
		key = b.prefix + "spare" + strconv.Itoa(spare) + ":" + name
	}
	return b.prefix + name
}

// OnDeadNode reports whether a key belongs to a cluster node that [Coord.Masters]
// has found dead, or to none. It asks no server.
func (b *Coord) OnDeadNode(key string) bool {
	cluster, clustered := b.rdb.(*redis.ClusterClient)
	if !clustered {
		return false
	}
	dead := b.watch.dead()
	if len(dead) == 0 {
		return false
	}
	node, err := cluster.MasterForKey(context.Background(), key)
	return err != nil || slices.Contains(dead, node.Options().Addr)
}
