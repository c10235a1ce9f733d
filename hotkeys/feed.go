package hotkeys

import (
	"context"
	"strings"
	"sync"
)

// Feed gives out ids to one goroutine.
type Feed interface {
	// Take removes up to limit ids. open is false once no more will come.
	Take(limit int) (ids []string, open bool)
	// Ready signals that there may be ids to take. It may be nil.
	Ready() <-chan struct{}
}

type setFeed struct {
	ids  *IDSet
	next int
}

func (f *setFeed) Take(limit int) (ids []string, open bool) {
	from := f.next
	f.next = min(from+limit, f.ids.Len())
	return f.ids.Range(from, f.next), f.next < f.ids.Len()
}

func (f *setFeed) Ready() <-chan struct{} { return nil }

// streamFeed holds ids as they arrive. It never makes the reader wait: that
// would keep a snapshot open for as long as a capped warm takes.
type streamFeed struct {
	mu     sync.Mutex
	chunks []string // each id ends with a NUL, which Postgres's text cannot hold
	done   bool
	ready  chan struct{}
}

const chunkBytes = 16 << 10

func (s registered) Feed(ctx context.Context, fail context.CancelCauseFunc) Feed {
	f := &streamFeed{ready: make(chan struct{}, 1)}
	go func() {
		var chunk []byte
		err := s.registry.readIDs(ctx, s.list, func(id []byte) error {
			chunk = append(append(chunk, id...), 0)
			if len(chunk) >= chunkBytes {
				f.add(chunk, false)
				chunk = chunk[:0]
			}
			return nil
		})
		if err != nil {
			fail(err)
			return
		}
		f.add(chunk, true)
	}()
	return f
}

func (f *streamFeed) add(chunk []byte, last bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.done = last
	if len(chunk) > 0 {
		f.chunks = append(f.chunks, string(chunk))
	}
	select {
	case f.ready <- struct{}{}:
	default:
	}
}

func (f *streamFeed) Take(limit int) (ids []string, open bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ids = make([]string, 0, limit)
	for len(ids) < limit && len(f.chunks) > 0 {
		id, rest, _ := strings.Cut(f.chunks[0], "\x00")
		ids, f.chunks[0] = append(ids, id), rest
		if rest == "" {
			f.chunks = f.chunks[1:]
		}
	}
	return ids, !f.done || len(f.chunks) > 0
}

func (f *streamFeed) Ready() <-chan struct{} { return f.ready }
