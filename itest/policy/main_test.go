// Package policy tests the write policy through the binary: what becomes of a key
// that an application also reads, writes, deletes or moves.
//
// A scenario is a function of one list. Each test in this file runs, side by side
// on one set of servers, the scenarios that apply to its way of refreshing keys.
package policy

import (
	"flag"
	"log"
	"slices"
	"sync"
	"testing"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) {
	// The scenarios wait far more than they work, so all of them run at once.
	flag.Parse()
	if err := flag.Set("test.parallel", "1000"); err != nil {
		log.Fatal(err)
	}
	rig.Main(m)
}

// driver is what refreshes a list's keys.
type driver int

const (
	byWarm driver = 1 << iota
	byWarmOnCluster
	byDaemon
	byDaemonOnCluster
	byNewRunner // a daemon that took the list over from one that was killed
	byFollow

	byAnyWarm   = byWarm | byWarmOnCluster
	byAnyDaemon = byDaemon | byDaemonOnCluster | byNewRunner
)

var scenarios = []struct {
	name    string
	run     func(*list)
	drivers driver
	formats []format
}{
	{"sliding TTL, the row changes", rowChangesUnderSlidingTTL, byAnyDaemon | byFollow, []format{raw}},
	{"sliding TTL, the row changes", rowChangesUnderSlidingTTL, byDaemon, []format{bareTemplate, envelope}},
	{"sliding TTL, moved during every load", ttlMovesDuringEveryLoad, byAnyWarm, []format{raw, bareTemplate}},
	{"sliding TTL, a stale fill settles", staleFillSettlesUnderSlidingTTL, byWarm | byDaemon, []format{raw, envelope}},
	{"sliding TTL, not due at every sweep", slidingTTLIsNotDueAtEverySweep, byDaemon, []format{raw}},
	{"sliding TTL, renewed when reads stop", slidingTTLIsRenewedWhenReadsStop, byDaemon, []format{raw}},
	{"a late expiry does not keep an old row", lateExpiryDoesNotKeepOldRow, byAnyDaemon, []format{envelope, raw}},
	{"a late expiry does not keep an old row", lateExpiryDoesNotKeepOldRow, byDaemon, []format{hutool, keyv, cachified}},

	{"the application's TTLs stay", applicationTTLsStay, byAnyWarm | byAnyDaemon | byFollow, []format{raw, hutool}},
	{"the application's TTLs stay", applicationTTLsStay, byWarm | byDaemon, []format{envelope, keyv, bareTemplate}},
	{"no TTL after lists remove", noTTLAfterListIsRemoved, byDaemon, []format{raw}},
	{"no TTL during a load", noTTLDuringLoad, byWarm | byDaemon, []format{raw, hutoolWithoutExpiry}},
	{"hard_ttl adds a TTL", hardTTLAddsTTL, byWarm, []format{hutool}},
	{"hard_ttl of 0 removes a TTL", hardTTLOfZeroRemovesTTL, byWarm, []format{envelope}},

	{"a slot moves during fills", slotMovesDuringFills, byWarmOnCluster | byDaemonOnCluster, []format{envelope, raw}},
	{"a slot moves during a swap", slotMovesDuringSwap, byWarmOnCluster, []format{raw, envelope}},
	{"the client's older refresh lands", clientsOlderRefreshLands, byWarm, []format{raw, bareRow, hutool, envelope}},
	{"the client's older settling read lands", clientsOlderSettlingReadLands, byWarm, []format{raw, keyv}},
	{"A to B to A", valueGoesBackDuringWarm, byAnyWarm, []format{raw}},
	{"A to B to A", valueGoesBackUnderDaemon, byDaemon, []format{raw}},

	{"binary values are foreign", binaryValuesAreForeign, byWarm | byDaemon | byNewRunner | byFollow, []format{raw}},
	{"own jsonb that looks like a wrapper", ownWrapperLikeValueIsRefreshed, byWarm | byDaemon | byNewRunner, []format{raw}},
	{"own Java object", ownJavaObjectIsRefreshed, byWarm | byDaemon | byNewRunner, []format{raw}},

	{"SET before the commit", setBeforeCommit(rarely), byDaemon, []format{raw, bareRow, hutoolWithoutExpiry, envelope}},
	{"SET before the commit", setBeforeCommit(rarely), byNewRunner | byDaemonOnCluster, []format{raw}},
	{"SET before the commit, at the key's phase", setBeforeCommit(often), byDaemon, []format{raw, envelope}},
	{"SET before the commit, of an id added later", setBeforeCommitOfAnIDAddedLater, byNewRunner, []format{raw}},
	{"DEL long before the commit", deleteLongBeforeCommit(10), byAnyDaemon, []format{envelope, raw}},
	{"DEL of every key long before the commit", deleteLongBeforeCommit(deletable), byDaemon, []format{hutool}},
	{"counters go up", countersKeepEveryStep(1), byDaemon | byDaemonOnCluster | byNewRunner, []format{raw}},
	{"counters go down", countersKeepEveryStep(-1), byDaemon, []format{raw}},
	{"a number is no counter in a list that has had none", numberIsNoCounterAfterTakeover, byNewRunner, []format{raw}},

	{"the application's marker stays", applicationMarkerStays, byWarm | byDaemon, []format{bareRow, bareTemplate, hutool}},
	{"the application's marker stays", applicationMarkerStays, byNewRunner, []format{bareRow}},
	{"no row, no key", noRowLeaves(noKey), byWarm | byDaemon | byFollow, []format{keyv}},
	{"no row, no key", noRowLeaves(noKey), byDaemon, []format{cachified, template, raw}},
	{"no row, a marker", noRowLeaves(marker), byDaemon, []format{envelope, hutool, templateWithMarker}},
	{"no_row is absent", noRowLeaves(noKey, "no_row = 'absent'"), byWarm | byDaemon, []format{envelope, hutool}},
	{"no_row is marker", noRowLeaves(marker, "no_row = 'marker'"), byWarm | byDaemon, []format{keyv, template}},
}

func TestWarm(t *testing.T) { runScenarios(newWorld(t), byWarm) }

func TestDaemon(t *testing.T) {
	w := newWorld(t)
	w.Daemon("a", manyLists...)
	runScenarios(w, byDaemon)
}

func TestFollow(t *testing.T) {
	w := newWorld(t)
	w.Daemon("a", manyLists...)
	runScenarios(w, byFollow)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := rig.Cluster(t, 0)
	w := worldOn(t, cluster.URL(), cluster.Client())
	w.cluster = cluster
	w.Daemon("a", manyLists...)
	runScenarios(w, byWarmOnCluster, byDaemonOnCluster)
}

func TestTakeover(t *testing.T) {
	w := newWorld(t)
	first := w.Daemon("a", "--max-db-conns", "12", "--tick", "500ms") // its locks are to lapse soon
	w.takeOver = sync.OnceFunc(func() {
		w.beforeTakeover.Wait()
		w.Daemon("b", manyLists...)
		first.Kill()
	})
	runScenarios(w, byNewRunner)
}

// manyLists leaves a daemon connections for its other lists while some wait at a gate. With
// the default tick, its locks, and so what its runners remember, outlast a busy machine's stalls.
var manyLists = []string{"--max-db-conns", "12", "--tick", "1s"}

func runScenarios(w *world, drivers ...driver) {
	for _, scenario := range scenarios {
		for _, d := range slices.DeleteFunc(slices.Clone(drivers), func(d driver) bool { return scenario.drivers&d == 0 }) {
			for _, f := range scenario.formats {
				name := scenario.name + "/" + f.name
				if d == byWarmOnCluster {
					name += ", by warm"
				}
				w.run(name, d, f, scenario.run)
			}
		}
	}
}
