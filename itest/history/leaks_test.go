//go:build soak

package history

import (
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

const openFiles = "process_open_fds"

// allowances is how much each metric of a daemon may grow. They cover only how
// full its Postgres pools happen to be, and what the collector has not yet given back.
var allowances = map[string]float64{
	"go_goroutines":                 2,
	openFiles:                       5,
	"go_memstats_next_gc_bytes":     3 << 20, // follows the live heap
	"process_resident_memory_bytes": 6 << 20,
}

// footprint has a value for each metric of [allowances].
type footprint map[string]float64

// footprint measures a daemon in a role that is always the same: with the other
// replicas frozen, it runs the lists and follows commits. Following alone takes
// ten goroutines, so measurements in different roles could not be compared.
func (w *world) footprint(d *daemon) footprint {
	w.acting.Lock()
	defer w.acting.Unlock()
	defer w.checker.excuse()()
	for _, other := range w.daemons {
		if other != d {
			defer w.freeze(other)()
		}
	}
	// Its Redis pool is as large as its busiest moment made it, so live connections are
	// not counted. After this cut they are its own, and one that it has leaked is dead.
	w.redisProxy.Cut()
	w.redisProxy.Heal()
	// The lists with a short ttl always have some batches under way.
	w.rig.Exec("UPDATE preheat.lists SET paused = ttl < '1 minute'")
	defer w.rig.Exec("UPDATE preheat.lists SET paused = false")
	active := rig.Value[int](w.t, w.postgres.URL(), "SELECT sum(shards)::int FROM preheat.lists WHERE NOT paused")
	w.rig.Await("replica "+d.name+" to have every role", func() bool {
		report := w.rig.FollowReport()
		return w.shardsOf(d) == active && report.Follower == d.name && len(report.Problems) == 0 && len(report.Lists) > 0
	})

	const count = 100
	samples := map[string][]float64{}
	for range count {
		for metric := range allowances {
			value := d.Metric(metric)
			require.Positive(w.t, value, "%s is not among the metrics", metric)
			if metric == openFiles {
				value -= float64(w.redisProxy.Connections())
			}
			samples[metric] = append(samples[metric], value)
		}
		time.Sleep(20 * time.Millisecond)
	}
	atRest := footprint{}
	for metric, values := range samples {
		slices.Sort(values)
		atRest[metric] = values[count/4] // ticks and batches raise many samples, and a lost lock lowers a few
	}
	return atRest
}

// leaks returns the metrics whose median has grown by more than its allowance.
func leaks(t *testing.T, replica string, early, late []footprint) (metrics []string) {
	for metric, allowance := range allowances {
		before, after := medianOf(metric, early), medianOf(metric, late)
		t.Logf("replica %s, %s: from %.0f to %.0f", replica, metric, before, after)
		if after > before+allowance {
			metrics = append(metrics, metric)
		}
	}
	return metrics
}

func medianOf(metric string, footprints []footprint) float64 {
	var values []float64
	for _, f := range footprints {
		values = append(values, f[metric])
	}
	return median(values)
}

// leakOnSignal makes a daemon lose 3 goroutines, 8 descriptors and 8 MiB.
const leakOnSignal = `package main

import (
	"bytes"
	"os"
	"os/signal"
	"syscall"
)

var leaked []byte

func init() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		<-asked
		leaked = bytes.Repeat([]byte{1}, 8<<20)
		for range 3 {
			go func() { select {} }()
		}
		for range 8 {
			syscall.Dup(2)
		}
		os.Stderr.WriteString("leaked\n")
		select {}
	}()
}
`

func TestLeakIsToldFromChangeOfRole(t *testing.T) {
	w := newWorld(t, buildWith(t, "cmd/preheatd/leak.go", []byte(leakOnSignal)), seedOr(t, 1))
	d, other := w.daemons[0], w.daemons[1]
	w.footprint(d) // its heap reaches its working size
	before := []footprint{w.footprint(d)}

	w.footprint(other) // it takes every role from d
	require.Equal(t, other.name, w.rig.FollowReport().Follower)
	require.Empty(t, leaks(t, d.name, before, []footprint{w.footprint(d)}))

	require.NoError(t, d.Signal(syscall.SIGUSR1))
	d.AwaitLog("leaked")
	require.ElementsMatch(t, slices.Collect(maps.Keys(allowances)), leaks(t, d.name, before, []footprint{w.footprint(d)}))
}
