package hotkeys

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
)

// IDSources is where a process gets ids. It has an [IDSource] for each list that has subscribers.
type IDSources struct {
	registry *Registry
	db       *postgres.DB // where ids_query runs

	mu     sync.Mutex
	byList map[string]*IDSource
}

// NewIDSources returns the sources of a process, which needs only one.
func NewIDSources(registry *Registry, db *postgres.DB) *IDSources {
	return &IDSources{registry: registry, db: db, byList: map[string]*IDSource{}}
}

// Read returns all of a list's ids, hottest first. The list need not be registered.
func (s *IDSources) Read(ctx context.Context, list List) (*IDSet, error) {
	ids, _, err := NewIDSources(s.registry, s.db).Subscribe(list.Name, 0, 1).Update(ctx, list)
	return ids, err
}

// Subscription follows the ids of a list, or of one of its shards. It is for
// one goroutine at a time, but any may close it.
type Subscription struct {
	source *IDSource
	part   *part
	reads  int // the source's, as of the last update
}

// Subscribe follows one shard of so many; 0 of 1 is the whole list. It reads
// nothing, so those who subscribe before any of them updates share the first read.
func (s *IDSources) Subscribe(list string, shard, shards int) *Subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	source := s.byList[list]
	if source == nil {
		source = &IDSource{sources: s, name: list, turn: make(chan struct{}, 1)}
		s.byList[list] = source
	}
	i := slices.IndexFunc(source.parts, func(p *part) bool { return p.shard == shard && p.shards == shards })
	if i < 0 {
		i, source.parts = len(source.parts), append(source.parts, &part{shard: shard, shards: shards})
	}
	source.parts[i].subscribers++
	return &Subscription{source: source, part: source.parts[i]}
}

// Close lets go of the ids that nobody else subscribes to. Call it once.
func (s *Subscription) Close() {
	source := s.source
	source.sources.mu.Lock()
	defer source.sources.mu.Unlock()
	s.part.subscribers--
	source.parts = slices.DeleteFunc(source.parts, func(p *part) bool { return p.subscribers == 0 })
	if len(source.parts) == 0 {
		delete(source.sources.byList, source.name)
	}
}

// Stale reports whether another Update may have news. It never waits.
func (s *Subscription) Stale(list List) bool {
	if list.KeyPattern.Single() {
		return false
	}
	select {
	case s.source.turn <- struct{}{}:
		defer func() { <-s.source.turn }()
		return s.reads != s.source.reads || s.source.outdated(list, s.part)
	default:
		return true
	}
}

// Update returns the ids: the same set as before, if they have not changed. If only
// ids_query fails, its last result stands, and the ids come with the error. They are
// not complete until it has worked as it now stands. After any other error they are nil.
func (s *Subscription) Update(ctx context.Context, list List) (ids *IDSet, complete bool, err error) {
	if list.KeyPattern.Single() {
		return singleID, true, nil
	}
	source, p := s.source, s.part
	select {
	case source.turn <- struct{}{}:
		defer func() { <-source.turn }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	if source.outdated(list, p) {
		if err := source.read(ctx, list); err != nil {
			return nil, false, err
		}
	}
	if p.registered == nil {
		return nil, false, errClosed
	}
	if p.all == nil {
		if p.all, err = Union(p.queried, p.registered); err != nil {
			return nil, false, &load.InvalidError{Cause: err}
		}
	}
	s.reads = source.reads
	return p.all, p.query == source.list.IDsQuery, source.queryErr
}

var (
	singleID, _ = IDSetOf("") // within the limits
	errClosed   = errors.New("the subscription to the list's ids is closed")
)
