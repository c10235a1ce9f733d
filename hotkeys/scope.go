package hotkeys

import (
	"context"
	"slices"
)

// Scope is the ids that a command covers.
type Scope interface {
	// Len is their number, as last counted.
	Len() int
	// Feed calls fail if the ids cannot be read.
	Feed(ctx context.Context, fail context.CancelCauseFunc) Feed
	// Sample returns about n ids that speak for the list.
	Sample(ctx context.Context, n int) ([]string, error)
}

// All returns the scope of all of the list's ids. If they are all in hot_keys,
// they are distinct, and its feed begins before it has read them to the end.
func (s *IDSources) All(ctx context.Context, list List) (Scope, error) {
	if list.IDsQuery == "" && !list.KeyPattern.Single() {
		return registered{s.registry, list}, nil
	}
	ids, err := s.Read(ctx, list)
	return AllOf(ids), err
}

// AllOf is [IDSources.All] for ids that have been read.
func AllOf(ids *IDSet) Scope { return inMemory{ids} }

// Chosen returns the scope of ids that someone has named.
func (s *IDSources) Chosen(list List, ids *IDSet) Scope {
	return chosen{inMemory{ids}, registered{s.registry, list}}
}

type inMemory struct{ ids *IDSet }

func (s inMemory) Len() int { return s.ids.Len() }

func (s inMemory) Feed(context.Context, context.CancelCauseFunc) Feed { return &setFeed{ids: s.ids} }

func (s inMemory) Sample(_ context.Context, n int) ([]string, error) { return s.ids.Sample(n), nil }

type registered struct {
	registry *Registry
	list     List
}

func (s registered) Len() int { return s.list.IDCount }

func (s registered) Sample(ctx context.Context, n int) ([]string, error) {
	return s.registry.SomeIDs(ctx, s.list.Name, n)
}

type chosen struct {
	inMemory
	list registered
}

// Sample adds registered ids, since the chosen ones may all be of deleted rows.
func (s chosen) Sample(ctx context.Context, n int) ([]string, error) {
	own := s.ids.Sample(n)
	others, err := s.list.Sample(ctx, n)
	return append(own, slices.DeleteFunc(others, func(id string) bool { return slices.Contains(own, id) })...), err
}
