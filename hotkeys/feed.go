package hotkeys

import (
	"context"
	"sync"
)

// Feed gives out ids to one goroutine.
type Feed interface {
	// Take removes up to limit ids. open is false once no more will come.
	Take(limit int) (ids []string, open bool)
	// Ready signals that there may be ids to take. It may be nil.
	Ready() <-chan struct{}
}

// scopeFeed holds ids as they arrive. It never makes the reader wait: that
// would keep a snapshot open for as long as a capped warm takes.
type scopeFeed struct {
	mu     sync.Mutex
	chunks []*IDSet
	taken  int // of the first chunk
	done   bool
	ready  chan struct{}
}

const chunkIDs = 2048

// Feed calls fail if the ids cannot be read.
func (s Scope) Feed(ctx context.Context, fail context.CancelCauseFunc) Feed {
	if s.ids != nil {
		return &scopeFeed{chunks: []*IDSet{s.ids}, done: true}
	}
	f := &scopeFeed{ready: make(chan struct{}, 1)}
	go func() {
		chunk := NewIDSet(chunkIDs)
		err := s.registry.readIDs(ctx, s.list, func(id []byte) error {
			if chunk.Len() == chunkIDs {
				f.add(chunk, false)
				chunk = NewIDSet(chunkIDs)
			}
			return chunk.AddNew(id)
		})
		if err != nil {
			fail(err)
			return
		}
		f.add(chunk, true)
	}()
	return f
}

func (f *scopeFeed) add(chunk *IDSet, last bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.chunks, f.done = append(f.chunks, chunk), last
	select {
	case f.ready <- struct{}{}:
	default:
	}
}

func (f *scopeFeed) Take(limit int) (ids []string, open bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ids = make([]string, 0, limit)
	for len(ids) < limit && len(f.chunks) > 0 {
		if f.taken < f.chunks[0].Len() {
			ids, f.taken = append(ids, f.chunks[0].At(f.taken)), f.taken+1
		} else {
			f.chunks, f.taken = f.chunks[1:], 0
		}
	}
	return ids, !f.done || len(f.chunks) > 0
}

func (f *scopeFeed) Ready() <-chan struct{} { return f.ready }
