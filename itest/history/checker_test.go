package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// The bounds are the promises' own, and not the product's constants.
const (
	provisionalLife = 30 * time.Second
	settleAfter     = 2 * time.Second
	// slack is for a tick, a slow load, a lost race and a busy machine.
	slack = 4 * time.Second
	// recovery is for the takeovers and backoffs that outlast a fault.
	recovery = 4 * time.Second
	// reloadGap is how long a small list may wait for the reload that makes up for missed commits.
	reloadGap = 10 * time.Second
	// noExpiryFrom is the least expiry that stands for no TTL, in milliseconds.
	noExpiryFrom = 1e14
)

type rule string

const (
	replacedNewer rule = "a refresh replaced a newer value"
	madeToLast    rule = "an outdated value could outlast 30 s"
	outlasted     rule = "an outdated value outlasted its bound with healthy servers"
	diverged      rule = "Redis differs from Postgres when all is quiet"
	lateCommit    rule = "a commit did not arrive in time with healthy servers"
	putBack       rule = "a value that was set just before its commit was put back"
	addedTTL      rule = "the application's key was given a TTL"
	removedTTL    rule = "the application's key lost its TTL"
	stamped       rule = "an expiry of 10^14 or more was written"
	evictedNoTTL  rule = "a key that the application wrote without a TTL was evicted"
	unreadable    rule = "a change could not be understood"
)

// race is a case that the rules are about.
type race string

const (
	fillSlidNear   race = "outdated fills replaced after a GETEX of under 30 s"
	fillSlidFar    race = "outdated fills replaced after a GETEX of over 30 s"
	migratedFill   race = "outdated fills replaced after a migration"
	slidAndLoaded  race = "commits that reached a sliding key by its ttl"
	slidAndFollows race = "commits that reached a sliding key by following"
	earlyRead      race = "loads between a SET and its commit"
	keptWithoutTTL race = "refreshes of an application's key that has no TTL"
	keptWithTTL    race = "refreshes of an application's key that has a TTL"
	evicted        race = "evictions"
	spared         race = "keys without a TTL during one eviction"
)

type violation struct {
	rule rule
	text string
}

// evidence counts what a history held, so that a run without races cannot pass.
type evidence struct {
	changes, refreshes int
	outdatedFills      int // older rows that landed after a delete
	rolledBack         int // keys that a failover left outdated
	races              map[race]int
	// settled is how long each outdated fill lasted that was left to settle, with no fault
	// meanwhile. Those that warm or a followed commit replaced within a second do not count.
	settled []time.Duration
	// followed is how long each commit of [slidAndFollows] took.
	followed []time.Duration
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

func newChecker(lists ...list) *checker {
	c := &checker{keys: map[string]*keyState{}, evidence: evidence{races: map[race]int{}}}
	for _, l := range lists {
		for id := 1; id <= idsPerList; id++ {
			c.keys[l.key(id)] = &keyState{list: l}
		}
	}
	return c
}

func (c *checker) healthySince(at time.Time) bool { return c.faults == 0 && at.After(c.healthyAt) }

// change applies one event to a key, and checks what it leaves.
func (c *checker) change(at time.Time, key, event string, apply func(*keyState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.keys[key]
	c.checkAge(at, key)
	k.note(at, event)
	apply(k)
	k.forgetArrivedCommits()

	if k.expiry.UnixMilli() >= noExpiryFrom {
		c.blame(stamped, key)
	}
	if !k.outdated() {
		k.outdatedAt, k.restored = time.Time{}, false
		return
	}
	if k.outdatedAt.IsZero() {
		k.outdatedAt = at
		if k.restored {
			c.evidence.rolledBack++
		} else if !k.app {
			c.evidence.outdatedFills++
		}
	}
	switch {
	case k.Version < k.putBack: // only now is it known that the commit came in time
		if c.healthySince(k.began) {
			c.blame(putBack, key)
		}
	case !k.restored && !k.hidden && k.madeToLast():
		c.blame(madeToLast, key)
	}
}

func (c *checker) set(at time.Time, key string, value row, expiry time.Time) {
	c.change(at, key, fmt.Sprintf("%s sets version %d, %s", value.By, value.Version, lifeOf(at, expiry, time.Millisecond)), func(k *keyState) {
		c.evidence.changes++
		if !value.fromApp() {
			c.evidence.refreshes++
		}
		if value.fromApp() || !k.present() {
			k.begin(at, value, expiry)
			k.orphaned = !c.healthySince(at)
			return
		}
		if value.Version < k.Version && k.By == byEarlyApp {
			k.putBack = k.Version
		} else if value.Version < k.Version {
			c.blame(replacedNewer, key)
		}
		c.checkTTL(key, expiry)
		c.countRaces(at, k, value)
		k.renew(at, expiry, true)
		k.row = value
	})
}

// countRaces notes what a refresh to value has put right.
func (c *checker) countRaces(at time.Time, k *keyState, value row) {
	seen := &c.evidence
	if k.outdated() && value.Version >= k.announced && c.healthySince(k.outdatedAt) {
		if lasted := at.Sub(k.outdatedAt); lasted > settleAfter/2 {
			seen.settled = append(seen.settled, lasted)
			if k.moved != "" {
				seen.races[k.moved]++
			}
		}
	}
	if len(k.awaited) > 0 && k.list.slides && k.moved != "" {
		switch first := k.awaited[0]; {
		case value.Version < first.version || !c.healthySince(first.at):
		case k.list.followed:
			seen.races[slidAndFollows]++
			seen.followed = append(seen.followed, at.Sub(first.at))
		default:
			seen.races[slidAndLoaded]++
		}
	}
	if k.persistent {
		seen.races[keptWithoutTTL]++
	} else if k.app {
		seen.races[keptWithTTL]++
	}
}

// checkTTL holds an expiry from preheatd to the application's choice of a TTL or none.
func (c *checker) checkTTL(key string, expiry time.Time) {
	switch k := c.keys[key]; {
	case k.app && k.expiry.IsZero() && !expiry.IsZero():
		c.blame(addedTTL, key)
	case k.app && !k.expiry.IsZero() && expiry.IsZero():
		c.blame(removedTTL, key)
	}
}

func (c *checker) remove(at time.Time, key string) {
	c.change(at, key, "deleted, expired or flushed", c.empty)
}

func (c *checker) evict(at time.Time, key string) {
	c.change(at, key, "evicted", func(k *keyState) {
		if k.persistent {
			c.blame(evictedNoTTL, key)
		}
		c.empty(k)
		persistent := 0
		for _, other := range c.keys {
			if other.persistent {
				persistent++
			}
		}
		c.evidence.races[evicted]++
		c.evidence.races[spared] = max(c.evidence.races[spared], persistent)
	})
}

func (c *checker) empty(k *keyState) {
	c.evidence.changes++
	k.row, k.expiry, k.origin = row{}, time.Time{}, origin{}
}

// expire is a change of the expiry alone, by preheatd.
func (c *checker) expire(at time.Time, key string, expiry time.Time) {
	c.change(at, key, "preheatd keeps it "+lifeOf(at, expiry, time.Millisecond), func(k *keyState) {
		c.evidence.changes++
		c.checkTTL(key, expiry)
		k.renew(at, expiry, false)
	})
}

// move is a change of the expiry alone, by a reader or a migration.
func (c *checker) move(at time.Time, key string, expiry time.Time, by string) {
	c.change(at, key, "a "+by+" keeps it "+lifeOf(at, expiry, time.Second), func(k *keyState) { k.move(at, expiry, by) })
}

func (c *checker) announce(at time.Time, key string, version int64) {
	c.change(at, key, fmt.Sprintf("version %d is announced", version), func(k *keyState) { k.announced = max(k.announced, version) })
}

// commit is a version for which the application does nothing in Redis.
func (c *checker) commit(at time.Time, key string, version int64) {
	c.change(at, key, fmt.Sprintf("version %d is committed", version), func(k *keyState) { k.awaited = append(k.awaited, commit{version, at}) })
}

// restore is what a key holds on a new master.
func (c *checker) restore(at time.Time, key string, value row, expiry time.Time) {
	c.change(at, key, fmt.Sprintf("a new master has %+v, %s", value, lifeOf(at, expiry, time.Millisecond)), func(k *keyState) {
		// The same value keeps its origin: a limit that covers it does not end with the master.
		if value != k.row || expiry.IsZero() != k.expiry.IsZero() {
			k.begin(at, value, expiry)
		}
		k.setExpiry(expiry)
		k.restored = true
	})
}

// checkAge holds an older row to the time that healthy servers allow it.
func (c *checker) checkAge(now time.Time, key string) {
	k := c.keys[key]
	over := func(since time.Time, bound time.Duration) bool {
		return c.faults == 0 && min(now.Sub(since), now.Sub(c.healthyAt)) > bound+slack
	}
	bound := settleAfter
	if k.awaitsPhase() {
		bound += k.list.ttl
	}
	if k.outdated() && over(k.outdatedAt, bound) {
		c.blame(outlasted, key)
	}
	if k.present() && len(k.awaited) > 0 && over(k.awaited[0].at, c.commitBound(k)) {
		c.blame(lateCommit, key)
	}
}

func (c *checker) commitBound(k *keyState) time.Duration {
	switch {
	case !k.list.followed:
		return k.list.ttl
	case c.healthySince(k.awaited[0].at.Add(-recovery)):
		return 0
	default: // the follower may have been away
		return reloadGap
	}
}

func (c *checker) checkAges(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.keys {
		c.checkAge(now, key)
	}
}

// orphanFills notes that whoever made a recent fill may not live to settle it.
func (c *checker) orphanFills(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.keys {
		k.orphaned = k.orphaned || now.Sub(k.began) < settleAfter+slack
	}
}

// excuse suspends the rules for healthy servers until end is called.
func (c *checker) excuse() (end func()) {
	c.mu.Lock()
	c.faults++
	c.mu.Unlock()
	c.orphanFills(time.Now())
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults--
		c.healthyAt = time.Now().Add(recovery)
	}
}

func (c *checker) blame(broken rule, key string) {
	k := c.keys[key]
	if slices.Contains(k.blamed, broken) {
		return
	}
	k.blamed = append(k.blamed, broken)
	lines := []string{fmt.Sprintf("%s: %s", key, broken)}
	for _, e := range k.trail {
		lines = append(lines, e.String())
	}
	c.violations = append(c.violations, violation{broken, strings.Join(lines, "\n  ")})
}

// reject records a violation that was found from outside.
func (c *checker) reject(broken rule, key, why string) {
	c.change(time.Now(), key, why, func(*keyState) { c.blame(broken, key) })
}

// witness records how often a race was seen from outside.
func (c *checker) witness(seen race, times int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evidence.races[seen] = times
}

// holds returns a key's row, and whether it may stay older than Postgres's until the key's next load.
func (c *checker) holds(key string) (held row, awaitsPhase bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keys[key].row, c.keys[key].awaitsPhase()
}

func (c *checker) verdict() (evidence, []violation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.evidence
	seen.races = maps.Clone(seen.races)
	return seen, c.violations
}
