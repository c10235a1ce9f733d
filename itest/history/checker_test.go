package history

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// The bounds are the promises' own, and not the product's constants.
const (
	provisionalLife = 30 * time.Second
	settleAfter     = 2 * time.Second
	// settleSlack is for a tick, a slow load, a lost race and a busy machine.
	settleSlack = 4 * time.Second
	// recovery is for the takeovers and backoffs that outlast a fault.
	recovery = 4 * time.Second
)

type rule string

const (
	replacedNewer rule = "a refresh replaced a newer value"
	madeToLast    rule = "an outdated value could outlast 30 s"
	outlasted     rule = "an outdated value outlasted its bound with healthy servers"
	diverged      rule = "Redis differs from Postgres when all is quiet"
	unreadable    rule = "a change could not be understood"
)

// Who wrote a value.
const (
	byApp    = "app"
	byJob    = "job" // a daemon or warm
	byClient = "client"
)

// row is the data of every value. Its zero value stands for an absent key.
type row struct {
	ID      int    `json:"id"`
	Version int64  `json:"version"`
	By      string `json:"by"`
}

func (r row) present() bool { return r.By != "" }

type keyState struct {
	row
	writtenAt time.Time
	expiry    time.Time // zero for none
	announced int64
	// outdatedAt is when the key last became outdated, and zero while it is not.
	outdatedAt time.Time
	restored   bool   // it has been outdated since a failover
	blamed     []rule // once for each is enough
	trail      []string
}

type violation struct {
	rule rule
	text string
}

// evidence counts what a history held, so that a run without races cannot pass.
type evidence struct {
	changes, refreshes int
	outdatedFills      int // older rows that landed after a delete
	rolledBack         int // keys that a failover left outdated
	// settled is how long each outdated fill lasted that was left to settle, with no fault
	// meanwhile. Those that warm or a followed commit replaced within a second do not count.
	settled []time.Duration
}

// checker holds each key to the rules as its changes arrive.
type checker struct {
	mu         sync.Mutex
	keys       map[string]*keyState
	faults     int       // in force
	healthyAt  time.Time // when the last fault has worn off
	evidence   evidence
	violations []violation
}

func newChecker(keys []string) *checker {
	c := &checker{keys: map[string]*keyState{}}
	for _, key := range keys {
		c.keys[key] = &keyState{}
	}
	return c
}

// change applies one event to a key, and checks what it leaves.
func (c *checker) change(at time.Time, key, event string, apply func(*keyState)) {
	const trailLength = 16
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.keys[key]
	c.checkAge(at, key)
	k.trail = append(k.trail[max(0, len(k.trail)-trailLength+1):], at.Format("15:04:05.000 ")+event)
	apply(k)

	switch outdated := k.present() && k.Version < k.announced; {
	case !outdated:
		k.outdatedAt, k.restored = time.Time{}, false
		return
	case k.outdatedAt.IsZero() && k.restored:
		k.outdatedAt = at
		c.evidence.rolledBack++
	case k.outdatedAt.IsZero():
		k.outdatedAt = at
		c.evidence.outdatedFills++
	}
	if !k.restored && (k.expiry.IsZero() || min(k.expiry.Sub(k.outdatedAt), k.expiry.Sub(k.writtenAt)) > provisionalLife) {
		c.blame(madeToLast, key)
	}
}

func (c *checker) set(at time.Time, key string, value row, expiry time.Time) {
	c.change(at, key, fmt.Sprintf("%s sets version %d, %s", value.By, value.Version, lifeOf(at, expiry)), func(k *keyState) {
		c.evidence.changes++
		if value.By != byApp {
			c.evidence.refreshes++
			if value.Version < k.Version {
				c.blame(replacedNewer, key)
			}
			healthy := c.faults == 0 && k.outdatedAt.After(c.healthyAt)
			if lasted := at.Sub(k.outdatedAt); healthy && value.Version >= k.announced && lasted > settleAfter/2 {
				c.evidence.settled = append(c.evidence.settled, lasted)
			}
		}
		k.row, k.expiry, k.writtenAt = value, expiry, at
	})
}

func (c *checker) remove(at time.Time, key string) {
	c.change(at, key, "deleted, expired or flushed", func(k *keyState) {
		c.evidence.changes++
		k.row = row{}
	})
}

func (c *checker) expire(at time.Time, key string, expiry time.Time) {
	c.change(at, key, "now "+lifeOf(at, expiry), func(k *keyState) {
		c.evidence.changes++
		k.expiry = expiry
	})
}

func (c *checker) announce(at time.Time, key string, version int64) {
	c.change(at, key, fmt.Sprintf("version %d is announced", version), func(k *keyState) { k.announced = max(k.announced, version) })
}

// restore is what a key holds on a new master.
func (c *checker) restore(at time.Time, key string, value row, expiry time.Time) {
	c.change(at, key, fmt.Sprintf("a new master has %+v, %s", value, lifeOf(at, expiry)), func(k *keyState) {
		k.row, k.expiry, k.restored = value, expiry, true
	})
}

func lifeOf(at, expiry time.Time) string {
	if expiry.IsZero() {
		return "without a TTL"
	}
	return fmt.Sprint("for ", expiry.Sub(at).Round(time.Millisecond))
}

// checkAge holds an outdated value to the time that healthy servers allow it.
func (c *checker) checkAge(now time.Time, key string) {
	if k := c.keys[key]; !k.outdatedAt.IsZero() && c.faults == 0 &&
		min(now.Sub(k.outdatedAt), now.Sub(c.healthyAt)) > settleAfter+settleSlack {
		c.blame(outlasted, key)
	}
}

func (c *checker) checkAges(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.keys {
		c.checkAge(now, key)
	}
}

// excuse stops the clock of rule 3 until end is called.
func (c *checker) excuse() (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults--
		c.healthyAt = time.Now().Add(recovery)
	}
}

func (c *checker) blame(broken rule, key string) {
	if k := c.keys[key]; !slices.Contains(k.blamed, broken) {
		k.blamed = append(k.blamed, broken)
		c.violations = append(c.violations, violation{broken, fmt.Sprintf("%s: %s\n  %s", key, broken, strings.Join(k.trail, "\n  "))})
	}
}

// reject records a violation that was found from outside.
func (c *checker) reject(broken rule, key, why string) {
	c.change(time.Now(), key, why, func(*keyState) { c.blame(broken, key) })
}

func (c *checker) holds(key string) row {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keys[key].row
}

func (c *checker) verdict() (evidence, []violation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.evidence, c.violations
}
