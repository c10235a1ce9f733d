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

// queue is a writer's feed. An id is in it once, however often it is touched.
type queue struct {
	mu     sync.Mutex
	stages map[string]stage
	order  []string
	ready  chan struct{}
	// held is the queued ids whose keys are out of reach. In the writer they would
	// fail batch after batch, and so stop it for the other keys too.
	held       []string
	outOfReach func(id string) bool
}

func newQueue(outOfReach func(id string) bool) *queue {
	return &queue{stages: map[string]stage{}, ready: make(chan struct{}, 1), outOfReach: outOfReach}
}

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

// retryHeld queues the held ids that are within reach again. If too many are
// not, it drops them, and reports false.
func (q *queue) retryHeld() (kept bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var still []string
	for _, id := range q.held {
		if q.outOfReach(id) {
			still = append(still, id)
		} else {
			q.push(id)
		}
	}
	q.held = still
	if len(still) <= maxQueued {
		return true
	}
	for _, id := range still {
		delete(q.stages, id)
	}
	q.held = nil
	return false
}

func (q *queue) Take(limit int) (ids []string, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ids = make([]string, 0, min(limit, len(q.order)))
	for ; len(ids) < limit && len(q.order) > 0; q.order = q.order[1:] {
		if id := q.order[0]; q.outOfReach(id) {
			q.held = append(q.held, id)
		} else {
			ids, q.stages[id] = append(ids, id), inFlight
		}
	}
	return ids, true
}

func (q *queue) Ready() <-chan struct{} { return q.ready }
