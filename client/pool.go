package client

import (
	"context"
	"sync"
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/policy"
)

// request is what a task is for.
type request[K ID] struct {
	id  K
	key string
	// withoutRedis: the read failed, so a lease would only fail after a second wait.
	withoutRedis bool
}

// state is what a task carries from one run to the next.
type state struct {
	memory policy.Memory
	seen   casscript.Snapshot // of a shortening: the value that the reader had
	// The task goes on from a miss, and from one that filled the key.
	ofMiss, ofFill bool
	// waitUntil bounds a loader's wait for another process, whose loader may be waiting for this one.
	waitUntil time.Time
}

// task is a pool's one piece of work for a key. It runs until it is finished.
type task[K ID] struct {
	request[K]
	state
	caller  uint64 // tasks of one call share it; 0 in the background
	created time.Time
	done    chan struct{} // closed once answer is set
	answer  answer

	// The pool's mutex guards these.
	runs   int
	wanted int // callers that wait; a task that nobody wants is not started
}

// pool hands out tasks in batches, one task per key.
type pool[K ID] struct {
	batchSize int
	// gather rounds delays up, so that tasks of about the same time share a batch.
	gather time.Duration
	epoch  time.Time
	wake   chan struct{}

	mu      sync.Mutex
	tasks   map[string]*task[K]
	ready   []*task[K]
	later   map[time.Duration][]*task[K] // by their due time, from epoch
	callers uint64
}

func newPool[K ID](batchSize int, gather time.Duration) *pool[K] {
	return &pool[K]{
		batchSize: batchSize, gather: gather, epoch: time.Now(), wake: make(chan struct{}, 1),
		tasks: map[string]*task[K]{}, later: map[time.Duration][]*task[K]{},
	}
}

// work is one worker's life. run must finish or postpone each task.
func (p *pool[K]) work(ctx context.Context, run func([]*task[K])) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-p.wake:
			if batch := p.take(); len(batch) > 0 {
				run(batch)
			}
		}
	}
}

func (p *pool[K]) take() (batch []*task[K]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(batch) < p.batchSize && len(p.ready) > 0 {
		t := p.ready[0]
		p.ready[0], p.ready = nil, p.ready[1:]
		if t.runs++; t.wanted > 0 {
			batch = append(batch, t)
		} else {
			p.remove(t)
		}
	}
	p.signal()
	return batch
}

// offer adds background work unless the key has some that knows as much. It reports false if there are limit tasks.
func (p *pool[K]) offer(r request[K], s state, at time.Time, limit int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch old := p.tasks[r.key]; {
	case old == nil && len(p.tasks) >= limit:
		return false
	case old == nil:
	case s.ofFill || s.ofMiss && !old.ofMiss:
		old.wanted = 0
	default:
		return true
	}
	t := p.add(r, s)
	t.wanted = 1
	p.enqueue(t, at)
	return true
}

// ticket is one caller's share in a task.
type ticket[K ID] struct {
	*task[K]
	runsBefore int
}

// join shares or adds a task for each request. The caller must [pool.leave] them.
func (p *pool[K]) join(requests []request[K], s state) []ticket[K] {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.callers++
	tickets := make([]ticket[K], len(requests))
	for i, r := range requests {
		t := p.tasks[r.key]
		if t == nil {
			t = p.add(r, s)
			p.ready = append(p.ready, t)
		}
		t.wanted++
		tickets[i] = ticket[K]{t, t.runs}
	}
	p.signal()
	return tickets
}

func (p *pool[K]) leave(tickets []ticket[K]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range tickets {
		t.wanted--
	}
}

// forget lets nobody else share the key's task. It runs on only for callers that wait.
func (p *pool[K]) forget(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.tasks[key]; t != nil && t.caller == 0 {
		t.wanted = 0
	}
	delete(p.tasks, key)
}

func (p *pool[K]) finish(t *task[K], a answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(t)
	t.answer = a
	close(t.done)
}

func (p *pool[K]) postpone(t *task[K], at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(t, at)
}

// The methods below need the mutex.

func (p *pool[K]) add(r request[K], s state) *task[K] {
	p.tasks[r.key] = &task[K]{request: r, state: s, caller: p.callers, created: time.Now(), done: make(chan struct{})}
	return p.tasks[r.key]
}

func (p *pool[K]) remove(t *task[K]) {
	if p.tasks[t.key] == t {
		delete(p.tasks, t.key)
	}
}

func (p *pool[K]) enqueue(t *task[K], at time.Time) {
	due := max(time.Since(p.epoch), at.Sub(p.epoch)).Truncate(p.gather) + p.gather
	if p.later[due] = append(p.later[due], t); len(p.later[due]) > 1 {
		return
	}
	time.AfterFunc(due-time.Since(p.epoch), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ready = append(p.ready, p.later[due]...)
		delete(p.later, due)
		p.signal()
	})
}

func (p *pool[K]) signal() {
	if len(p.ready) > 0 && len(p.wake) == 0 {
		p.wake <- struct{}{}
	}
}
