package policy_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The model runs the policy on one key, among the actors of model_application_test.go and
// model_job_test.go, and holds it to model_checks_test.go. To search further:
//
//	go test ./internal/policy -run TestModel -seeds 200000

const defaultSeeds = 1000

var (
	firstSeed = flag.Uint64("seed", 0, "the model's first seed")
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds the model searches")
)

// simulate runs the world of one seed: three lifetimes of trouble, and then calm.
func simulate(seed uint64, tracing bool) *world {
	w := newWorld(seed)
	w.tracing, w.calmFrom = tracing, w.now+3*w.ttl
	w.log("%v, ttl %d, hard_ttl %v, the application's TTL %d, WATCH %t", w.layout, w.ttl, w.hardTTL, w.appTTL, w.canWatch)
	for range 2 + w.upTo(5) {
		w.habits = append(w.habits, pick(w, habits...))
	}
	w.startRunner(w.upTo(second))
	if w.chance(50) {
		w.set(w.row)
	}
	w.spawn(0, w.checkBurden)
	w.spawn(0, func(sleep sleep) {
		for gap := pick(w, w.ttl/5, w.ttl); sleep(w.upTo(gap)) && w.now < w.calmFrom; {
			w.spawn(0, pick(w, w.habits...).in(w))
		}
	})
	w.spawn(0, func(sleep sleep) {
		for sleep(w.upTo(w.ttl)) {
			w.commitOnly(sleep)
		}
	})
	w.runUntil(w.calmFrom + 2*w.ttl + 10*second)
	return w
}

func TestModel(t *testing.T) {
	t.Parallel()
	type finding struct {
		seed     uint64
		at, runs int64
	}
	evidence, findings := map[string]int{}, map[string]finding{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := simulate(seed, false)
		for what, n := range w.evidence {
			evidence[what] += n
		}
		if w.fault == "" {
			continue
		}
		f := findings[w.fault]
		if f.runs++; f.at == 0 || w.now < f.at { // the earliest has the shortest trail
			f.seed, f.at = seed, w.now
		}
		findings[w.fault] = f
	}
	for rule, f := range findings {
		t.Errorf("%q fails for %d seeds, such as -seed %d -seeds 1:\n%s", rule, f.runs, f.seed, strings.Join(simulate(f.seed, true).trail, "\n"))
	}
	t.Log(evidence)
	if *seeds < defaultSeeds {
		return // a replay
	}
	for _, what := range []string{
		"refused swaps", "writes under WATCH", "stale fills", "slow commits", "counters kept alive", "takeovers", "extensions",
		"replaced data of the application", "an unguarded write is mended", "data that was replaced before its commit is mended",
	} {
		assert.GreaterOrEqual(t, evidence[what], 3, "the search has seen too few %s to prove anything", what)
	}
}
