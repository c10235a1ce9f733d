package follow

import "sync"

// maxQueued is the most ids that wait for one list, and that one transaction
// may name. Beyond it the list is reloaded.
const maxQueued = 100_000

type stage uint8

const (
	queued stage = iota + 1
	inFlight
	// touchedInFlight goes round again: the refresh under way may have read the older row.
	touchedInFlight
)

// queue is a pump's feed. An id is in it once, however often it is touched.
type queue struct {
	mu     sync.Mutex
	stages map[string]stage
	order  []string
	ready  chan struct{}
}

func newQueue() *queue { return &queue{stages: map[string]stage{}, ready: make(chan struct{}, 1)} }

// add reports whether every id found room.
func (q *queue) add(ids map[string]struct{}) (fitted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fitted = true
	for id := range ids {
		switch stage := q.stages[id]; {
		case stage == inFlight:
			q.stages[id] = touchedInFlight
		case stage != 0:
		case len(q.order) >= maxQueued:
			fitted = false
		default:
			q.push(id)
		}
	}
	return fitted
}

func (q *queue) push(id string) {
	q.stages[id], q.order = queued, append(q.order, id)
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// finish ends the flight of an id.
func (q *queue) finish(id string, again bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if again || q.stages[id] == touchedInFlight {
		q.push(id)
	} else {
		delete(q.stages, id)
	}
}

func (q *queue) Take(limit int) (ids []string, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(limit, len(q.order))
	ids, q.order = q.order[:n:n], q.order[n:]
	for _, id := range ids {
		q.stages[id] = inFlight
	}
	return ids, true
}

func (q *queue) Ready() <-chan struct{} { return q.ready }
