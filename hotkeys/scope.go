package hotkeys

import (
	"context"
	"slices"
	"sync"
)

// Scope is the ids that a command covers.
type Scope struct {
	ids      *IDSet    // nil for those in hot_keys, which are read as they are fed
	registry *Registry // nil if ids is all of the list's
	list     List
}

// All returns the scope of all of the list's ids. If they are all in hot_keys,
// they are distinct, and its feed begins before it has read them to the end.
func (s *IDSources) All(ctx context.Context, list List) (Scope, error) {
	if list.IDsQuery == "" && !list.KeyPattern.Single() {
		return Scope{registry: s.registry, list: list}, nil
	}
	ids, err := s.Read(ctx, list)
	return AllOf(ids), err
}

// AllOf is [IDSources.All] for ids that have been read.
func AllOf(ids *IDSet) Scope { return Scope{ids: ids} }

// Chosen returns the scope of ids that someone has named.
func (s *IDSources) Chosen(list List, ids *IDSet) Scope { return Scope{ids, s.registry, list} }

// Len is the number of ids, as last counted.
func (s Scope) Len() int {
	if s.ids == nil {
		return s.list.IDCount
	}
	return s.ids.Len()
}

// Sample returns about n ids that speak for the list. To chosen ids it adds
// registered ones, since those may all be of deleted rows.
func (s Scope) Sample(ctx context.Context, n int) (own []string, err error) {
	if s.ids != nil {
		own = s.ids.Sample(n)
	}
	if s.registry == nil {
		return own, nil
	}
	others, err := s.registry.SomeIDs(ctx, s.list.Name, n)
	return append(own, slices.DeleteFunc(others, func(id string) bool { return slices.Contains(own, id) })...), err
}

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
