package policy_test

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
)

// world is one key, its row and a clock. All that happens in it follows from the seed.
type world struct {
	rand *rand.Rand
	now  int64

	*layout
	rules    *policy.Rules
	name     string
	ttl      int64
	hardTTL  time.Duration
	appTTL   int64 // the Redis TTL that the application gives, or NoExpiry
	canWatch bool
	habits   []habit

	key redisKey
	row row
	checks

	actors  []*actor
	tracing bool
	trail   []string
}

// actor is a coroutine. It runs alone until it sleeps.
type actor struct {
	wakeAt int64
	resume func() (int64, bool)
	stop   func()
}

// sleep lets others run for that long. It reports whether the world goes on.
type sleep func(ms int64) bool

func newWorld(seed uint64) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), key: absentKey(), name: fmt.Sprint("shop:", seed), now: epoch}
	w.layout, w.ttl, w.canWatch = pick(w, layouts...), pick(w, 20*second, 60*second, 150*second), w.chance(80)
	if w.format.HasExpiry() {
		w.hardTTL = pick(w, 0, 0, time.Duration(2*w.ttl)*time.Millisecond, format.NoHardTTL)
	}
	w.rules, w.appTTL = w.layout.rules(w.ttl, w.hardTTL), pick(w, casscript.NoExpiry, casscript.NoExpiry, 15*second, w.ttl, hour)
	w.row, w.checks = 1, newChecks()
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }
func (w *world) upTo(ms int64) int64     { return w.rand.Int64N(ms + 1) }

func (w *world) spawn(delay int64, life func(sleep)) {
	resume, stop := iter.Pull(func(yield func(int64) bool) { life(yield) })
	w.actors = append(w.actors, &actor{w.now + delay, resume, stop})
}

// runUntil wakes one actor after another, and stops at the first fault.
func (w *world) runUntil(end int64) {
	for w.now < end && w.fault == "" {
		a := slices.MinFunc(w.actors, func(a, b *actor) int { return cmp.Compare(a.wakeAt, b.wakeAt) })
		w.now = a.wakeAt
		w.checkTime()
		if w.key.HasTTL() && w.key.ExpireAt < w.now {
			w.remove("expires")
		}
		if pause, alive := a.resume(); alive {
			a.wakeAt = w.now + pause
		} else {
			w.actors = slices.DeleteFunc(w.actors, func(b *actor) bool { return a == b })
		}
	}
	w.tracing = false
	for _, a := range w.actors {
		a.stop()
	}
}

func (w *world) log(text string, args ...any) {
	if w.tracing {
		w.trail = append(w.trail, fmt.Sprintf("%8.3f ", float64(w.now-epoch)/1000)+fmt.Sprintf(text, args...))
	}
}

// moment prints a time as the trail does.
type moment int64

func (m moment) String() string {
	if int64(m) < epoch {
		return fmt.Sprint(int64(m))
	}
	return fmt.Sprintf("%.3f", float64(int64(m)-epoch)/1000)
}
