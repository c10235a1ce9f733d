package policy

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

// movable is enough keys for a move to shift the expiry of some, as it does by a millisecond or so.
const movable = 60

func (l *list) createInOneSlot() {
	l.prefix = "{" + l.name + "}:"
	l.create(movable)
}

func (l *list) moveSlot() {
	l.inTurn(func() {
		cluster := l.world.cluster
		next := (slices.Index(cluster.Nodes, cluster.Owner(l.key(1))) + 1) % len(cluster.Nodes)
		cluster.BeginMove(cluster.Slot(l.key(1)), cluster.Nodes[next])()
	})
}

func slotMovesDuringFills(l *list) {
	l.createInOneSlot()
	gate := l.gate()
	l.register(rarely)
	var warm *rig.Process
	if l.warmed() {
		warm = l.startWarm()
	}
	l.await("the fills", func() bool {
		waiting := gate.Waiting() > 0
		filled := l.countAbsent() == 0
		if waiting && !filled {
			gate.Step()
		}
		return filled
	})
	l.moveSlot()
	gate.Open()

	if warm != nil {
		require.Equal(l.T, summary{Total: movable, Filled: movable}, l.summaryOf(warm.Succeed()))
		require.True(l.T, l.settled(), "the warm left fills unsettled")
	}
	// Well before the fills would lapse, and be made again.
	l.within(20*time.Second, "the fills to settle", l.settled)
}

func slotMovesDuringSwap(l *list) {
	l.createInOneSlot()
	l.write("old", time.Hour, l.ids...)
	l.start(rarely)
	l.rename("new")
	gate := l.gate()
	warm := l.startWarm()
	l.awaitLoad(gate)
	l.moveSlot()
	gate.Open()

	require.Equal(l.T, summary{Total: movable, Changed: movable}, l.summaryOf(warm.Succeed()))
	require.True(l.T, l.hold("new", l.ids...))
}

// slowClient is a Go client of the list, one of whose loads stalls after it has read the row.
type slowClient struct {
	get     func() error
	stalled atomic.Bool
	resume  func()
}

func (l *list) slowClient(mode client.Mode, stalledLoad int64) *slowClient {
	if l.format.valueColumn != "" {
		return openSlowClient(l, mode, stalledLoad, func(name string) string { return name })
	}
	type shop struct {
		ID   int    `json:"id"`
		Name string `json:"name"`
	}
	return openSlowClient(l, mode, stalledLoad, func(name string) shop { return shop{1, name} })
}

func openSlowClient[V any](l *list, mode client.Mode, stalledLoad int64, value func(name string) V) *slowClient {
	resumed := make(chan struct{})
	c := &slowClient{resume: sync.OnceFunc(func() { close(resumed) })}
	var loads atomic.Int64
	cache, err := client.New(l.Redis, func(ctx context.Context, _ []int64) (map[int64]V, error) {
		var name string
		err := l.DB.QueryRow(ctx, "SELECT name FROM "+l.name).Scan(&name)
		if loads.Add(1) == stalledLoad {
			c.stalled.Store(true)
			<-resumed
		}
		return map[int64]V{1: value(name)}, err
	}, client.Config{KeyPattern: l.prefix + "*", Format: l.format.format, TTL: l.pace.ttl, Mode: mode, LoadTimeout: 2 * rig.Patience})
	require.NoError(l.T, err)
	l.T.Cleanup(func() {
		c.resume()
		assert.NoError(l.T, cache.Close())
	})
	c.get = func() error {
		_, err := cache.Get(l.T.Context(), 1)
		return err
	}
	return c
}

// landDuringWarm commits a new row, and lets the client's older one land between a warm's read and its swap.
func (l *list) landDuringWarm(c *slowClient) {
	l.await("the client's read", c.stalled.Load)
	l.rename("new")
	gate := l.gate()
	warm := l.startWarm()
	l.awaitLoad(gate)
	c.resume()
	l.await("the client's write", func() bool { return l.hold("old", 1) && l.settled() })
	gate.Open()

	warm.Succeed()
	require.True(l.T, l.hold("new", 1), "the key holds %s", l.value(1))
}

func clientsOlderRefreshLands(l *list) {
	l.create(1)
	l.write("stale", 10*time.Minute, 1) // near its end, beside the ttl
	l.start(rarely)
	c := l.slowClient(client.EarlySync, 1)
	got := make(chan error, 1)
	go func() { got <- c.get() }()
	l.landDuringWarm(c)
	require.NoError(l.T, <-got)
}

func clientsOlderSettlingReadLands(l *list) {
	l.create(1)
	l.start(rarely)
	c := l.slowClient(client.LogicalExpiry, 2)
	require.NoError(l.T, c.get())
	l.landDuringWarm(c)
}

// goBack is an application that catches up with the commit of B, and then commits A again.
func (l *list) goBack() {
	l.write("B", noTTL, 1)
	l.rename("A")
	l.write("A", noTTL, 1)
}

// The race is run in each of the loads that a warm of a changed row makes, however many those are.
func valueGoesBackDuringWarm(l *list) {
	l.create(1)
	l.start(rarely)
	gate := l.gate()
	warmWith := func(duringLoad func(load int)) (loads int, s summary) {
		l.write("A", noTTL, 1)
		l.rename("B")
		warm := l.startWarm()
		l.duringEachLoad(warm, gate, func() {
			loads++
			duringLoad(loads)
		})
		gate.Close()
		return loads, l.summaryOf(warm.Succeed())
	}
	loads, undisturbed := warmWith(func(int) {})
	require.Equal(l.T, summary{Total: 1, Changed: 1}, undisturbed)

	// A cluster may lack WATCH. There B may be written, so long as it is taken back.
	watched := l.driver == byWarm
	for raced := 1; raced <= loads; raced++ {
		_, s := warmWith(func(load int) {
			if load == raced {
				l.goBack()
			} else if watched {
				require.Equal(l.T, "A", l.value(1), "in load %d, with the race in load %d", load, raced)
			}
		})
		require.Equal(l.T, "A", l.value(1), "with the race in load %d", raced)
		require.True(l.T, l.persistent(1))
		if watched {
			require.Equal(l.T, 1, s.Superseded+s.Unchanged, "with the race in load %d: %+v", raced, s)
		}
	}
}

func valueGoesBackUnderDaemon(l *list) {
	l.create(1)
	l.rename("A")
	l.write("A", noTTL, 1)
	l.start(pace{8 * time.Second, 5 * time.Second})
	gate := l.gate()
	for raced := 1; raced <= 2; raced++ {
		l.awaitLoad(gate) // it has read A
		l.rename("B")
		for range raced {
			gate.Step()
			l.awaitLoad(gate)
		}
		l.goBack()
		gate.Step()
		l.awaitLoad(gate)
		require.Equal(l.T, "A", l.value(1), "with the race in load %d", raced)
	}
	gate.Open()
}
