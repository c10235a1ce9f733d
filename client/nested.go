package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
)

// maxDepth is how many loader calls may wait for one another.
const maxDepth = 100

var (
	errCycle   = errors.New("a cycle: the loader needs this id in order to load it")
	errTooDeep = fmt.Errorf("loaders are calling Get more than %d deep", maxDepth)
)

// loaderCall marks a loader's context, so that a miss can tell who waits for it.
type loaderCall struct {
	cache  *dependencies
	keys   []string
	parent *loaderCall
	// loaded has the answer for each sharedKey that this call, or one below it, has missed.
	// Redis may not have it yet, and many ids of a batch may need the same one.
	loaded *sync.Map
}

type sharedKey struct {
	cache *dependencies
	key   string
}

type loaderCallKey struct{}

// nested is a miss that a loader made, and that cannot wait for a worker or a lease: that loader may hold them.
type nested struct {
	ctx    context.Context
	caller *loaderCall
}

// loaderGoroutines has the call that each runs, for a loader that does not pass on its context.
var loaderGoroutines sync.Map

func goroutineID() string {
	header := make([]byte, 32) // "goroutine 7 [running]:"
	return string(bytes.Fields(header[:runtime.Stack(header, false)])[1])
}

// callerOf returns the loader call that a miss comes from, or nil.
func callerOf(ctx context.Context) *loaderCall {
	found := ctx.Value(loaderCallKey{})
	if found == nil {
		found, _ = loaderGoroutines.Load(goroutineID())
	}
	call, _ := found.(*loaderCall)
	return call
}

// dependencies are the caches in which one cache's loader has missed.
type dependencies struct{ on []*dependencies }

var dependenciesMu sync.Mutex

// add notes a miss in another cache, and reports whether that one's loads may in turn wait for d.
// Of loaders that close a circle at the same time, the last finds it, and so never waits.
func (d *dependencies) add(other *dependencies) (circular bool) {
	dependenciesMu.Lock()
	defer dependenciesMu.Unlock()
	if !slices.Contains(d.on, other) {
		d.on = append(d.on, other)
	}
	for reached, i := []*dependencies{other}, 0; i < len(reached); i++ {
		if reached[i] == d {
			return true
		}
		for _, next := range reached[i].on {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return false
}

// check returns why loading those keys for this call would never end. One key of
// a batch may well need another; it is a cycle when a load needs all of its own.
func (call *loaderCall) check(cache *dependencies, needed func(key string) bool) error {
	for depth := 1; call != nil; depth, call = depth+1, call.parent {
		if call.cache == cache && !slices.ContainsFunc(call.keys, func(key string) bool { return !needed(key) }) {
			return errCycle
		}
		if depth == maxDepth {
			return errTooDeep
		}
	}
	return nil
}

// askNested answers a loader's misses in rounds of its own.
func (c *Cache[K, V]) askNested(n *nested, requests []request[K]) []ticket[K] {
	own := newPool[K](c.config.BatchSize, 0)
	tickets := own.join(requests, state{})
	if err := n.caller.check(c.dependencies, func(key string) bool { return own.tasks[key] != nil }); err != nil {
		for _, t := range own.ready {
			own.finish(t, answer{err: err})
		}
		return tickets
	}
	for _, t := range own.ready {
		if known, found := n.caller.loaded.Load(sharedKey{c.dependencies, t.key}); found {
			t.wanted = 0
			own.finish(t, known.(answer))
		}
	}
	for batch := own.take(); len(batch) > 0; batch = own.take() {
		c.answerMisses(batch, n)
		for _, t := range batch {
			if t.answer.err == nil {
				n.caller.loaded.Store(sharedKey{c.dependencies, t.key}, t.answer)
			}
		}
	}
	return tickets
}
