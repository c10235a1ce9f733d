package policy

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/itest/rig"
)

// world is the servers that one test's lists share.
type world struct {
	*rig.Rig
	t       *testing.T
	cluster *rig.RedisCluster
	lists   atomic.Int64
	// admin makes the lists take turns at moving slots and at "follow setup".
	admin sync.Mutex
	// takeOver replaces the runner, once every list has left beforeTakeover.
	takeOver       func()
	beforeTakeover sync.WaitGroup
}

func newWorld(t *testing.T, redisArgs ...string) *world {
	t.Parallel()
	server := rig.Redis(t, redisArgs...)
	return worldOn(t, server.URL(), server.Client())
}

func worldOn(t *testing.T, redisURL string, client redis.UniversalClient) *world {
	database := rig.Database(t)
	r := rig.On(t, database+"&pool_max_conns=4", redisURL, client)
	r.PostgresURL = database
	// The line is the one that rig.Loads reads, with the list in the place of the process.
	r.Exec(`CREATE FUNCTION logged(list text, ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$ BEGIN
		RAISE LOG 'load in % at % by % of %', current_database(), floor(extract(epoch FROM clock_timestamp()) * 1000), list, ids;
		RETURN ids;
	END $$`)
	return &world{Rig: r, t: t}
}

// commandSlots bounds the scenarios that run commands at once, which would
// otherwise take the processor from those that hold a daemon to a deadline.
var commandSlots = make(chan struct{}, 10)

// run runs a scenario on a list of its own, as a parallel subtest.
func (w *world) run(name string, d driver, f format, scenario func(*list)) {
	w.t.Run(name, func(t *testing.T) {
		l := w.newList(t, d, f)
		if d == byNewRunner {
			w.beforeTakeover.Add(1)
			l.readyForTakeover = sync.OnceFunc(w.beforeTakeover.Done)
			defer l.readyForTakeover()
		}
		t.Parallel()
		if l.warmed() {
			commandSlots <- struct{}{}
			defer func() { <-commandSlots }()
		}
		scenario(l)
	})
}

func (w *world) newList(t *testing.T, d driver, f format) *list {
	r := *w.Rig
	r.T = t
	name := fmt.Sprint("shop", w.lists.Add(1))
	return &list{Rig: &r, world: w, driver: d, format: f, name: name, prefix: name + ":"}
}
