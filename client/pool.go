package client

import (
	"container/heap"
	"sync"
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// request is what a task is for.
type request[K ID] struct {
	id  K
	key string
	// withoutRedis: the read failed, so a lease would only fail after a second wait.
	withoutRedis bool
	// settle: the task must see a fill through, even if no read asks again.
	settle bool
}

// task is a pool's one piece of work for a key. It runs until it is finished.
type task[K ID] struct {
	request[K]
	seen    casscript.Snapshot // of a shortening: the value that the reader had
	caller  uint64             // tasks of one call share it
	created time.Time
	done    chan struct{} // closed once answer is set
	answer  answer

	// The pool's mutex guards these.
	due    time.Time
	runs   int
	wanted int  // callers that wait; a task that nobody wants is not started
	again  bool // asked to settle since the last run began
}

type poolLimits struct {
	workers, batch, queue int
	// gather rounds due times up, so that tasks of about the same time share a batch.
	gather time.Duration
}

// pool runs tasks in batches, one task per key, on a bounded number of goroutines.
type pool[K ID] struct {
	limits poolLimits
	run    func([]*task[K]) // must finish or postpone each task
	group  *sync.WaitGroup
	epoch  time.Time

	mu      sync.Mutex
	tasks   map[string]*task[K]
	waiting taskHeap[K]
	timer   *time.Timer
	busy    int
	callers uint64
	closed  bool
}

func newPool[K ID](group *sync.WaitGroup, run func([]*task[K]), limits poolLimits) *pool[K] {
	p := &pool[K]{limits: limits, run: run, group: group, epoch: time.Now(), tasks: map[string]*task[K]{}}
	p.timer = time.AfterFunc(time.Hour, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dispatch()
	})
	p.timer.Stop()
	return p
}

// offer adds background work unless the key has some. It reports false if the pool is full.
func (p *pool[K]) offer(r request[K], seen casscript.Snapshot, delay time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.tasks[r.key]; t != nil {
		t.again = t.again || r.settle
		return true
	}
	if len(p.tasks) >= p.limits.queue {
		return false
	}
	t := p.add(r, delay)
	t.seen, t.wanted = seen, 1
	p.dispatch()
	return true
}

// ticket is one caller's share in a task.
type ticket[K ID] struct {
	*task[K]
	runsBefore int
}

// join shares or adds a task for each request. The caller must [pool.leave] them.
func (p *pool[K]) join(requests []request[K]) []ticket[K] {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.callers++
	tickets := make([]ticket[K], len(requests))
	for i, r := range requests {
		t := p.tasks[r.key]
		if t == nil {
			t = p.add(r, 0)
		}
		t.wanted++
		tickets[i] = ticket[K]{t, t.runs}
	}
	p.dispatch()
	return tickets
}

func (p *pool[K]) leave(tickets []ticket[K]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range tickets {
		t.wanted--
	}
}

// detach lets the key's task run on for those who wait, but takes no one else in.
func (p *pool[K]) detach(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.tasks, key)
}

// cancel keeps the key's background task from starting.
func (p *pool[K]) cancel(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.tasks[key]; t != nil {
		t.wanted = 0
		delete(p.tasks, key)
	}
}

func (p *pool[K]) finish(t *task[K], a answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.again {
		// This run may have looked at the key before the fill.
		p.enqueue(t, 0)
		return
	}
	p.end(t, a)
}

func (p *pool[K]) postpone(t *task[K], delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(t, delay)
	p.dispatch()
}

func (p *pool[K]) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.timer.Stop()
	p.dispatch()
}

// The methods below need the mutex.

func (p *pool[K]) add(r request[K], delay time.Duration) *task[K] {
	t := &task[K]{request: r, caller: p.callers, created: time.Now(), done: make(chan struct{})}
	p.tasks[r.key] = t
	p.enqueue(t, delay)
	return t
}

func (p *pool[K]) enqueue(t *task[K], delay time.Duration) {
	due := time.Since(p.epoch) + delay
	t.due = p.epoch.Add(due.Truncate(p.limits.gather) + p.limits.gather)
	heap.Push(&p.waiting, t)
}

func (p *pool[K]) end(t *task[K], a answer) {
	if p.tasks[t.key] == t {
		delete(p.tasks, t.key)
	}
	t.answer = a
	close(t.done)
}

func (p *pool[K]) dispatch() {
	if p.closed {
		for _, t := range p.waiting {
			p.end(t, answer{err: ErrClosed})
		}
		p.waiting = nil
	}
	for p.busy < p.limits.workers && len(p.waiting) > 0 {
		if wait := time.Until(p.waiting[0].due); wait > 0 {
			p.timer.Reset(wait)
			return
		}
		if batch := p.takeDue(); len(batch) > 0 {
			p.busy++
			p.group.Go(func() {
				p.run(batch)
				p.mu.Lock()
				defer p.mu.Unlock()
				p.busy--
				p.dispatch()
			})
		}
	}
}

func (p *pool[K]) takeDue() (batch []*task[K]) {
	now := time.Now()
	for len(batch) < p.limits.batch && len(p.waiting) > 0 && !p.waiting[0].due.After(now) {
		t := p.waiting[0]
		heap.Pop(&p.waiting)
		if t.wanted == 0 {
			p.end(t, answer{})
			continue
		}
		if t.again {
			t.settle, t.again, t.created = true, false, now
		}
		t.runs++
		batch = append(batch, t)
	}
	return batch
}

// taskHeap orders tasks by due time, for container/heap.
type taskHeap[K ID] []*task[K]

func (h *taskHeap[K]) Len() int           { return len(*h) }
func (h *taskHeap[K]) Less(i, j int) bool { return (*h)[i].due.Before((*h)[j].due) }
func (h *taskHeap[K]) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *taskHeap[K]) Push(x any) {
	if t, ok := x.(*task[K]); ok {
		*h = append(*h, t)
	}
}

func (h *taskHeap[K]) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
