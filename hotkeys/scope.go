package hotkeys

import (
	"context"
	"slices"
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
