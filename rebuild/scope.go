package rebuild

import (
	"context"
	"slices"

	"github.com/preheatd/preheatd/hotkeys"
)

// Scope is the ids that a warm covers.
type Scope interface {
	// Len is their number, as last counted.
	Len() int
	// feed calls fail if the ids cannot be read.
	feed(ctx context.Context, fail context.CancelCauseFunc) Feed
	// sample returns ids that speak for the list.
	sample(ctx context.Context) ([]string, error)
}

// All returns the scope of all of the list's ids. If they are all in hot_keys,
// they are distinct, and a warm begins before it has read them to the end.
func (j *Job) All(ctx context.Context) (Scope, error) {
	if j.List.IDsQuery == "" && !j.List.KeyPattern.Single() {
		return registered{j}, nil
	}
	ids, err := j.engine.IDs(ctx, j.List)
	return AllOf(ids), err
}

// AllOf is [Job.All] for ids that have been read.
func AllOf(ids *hotkeys.IDSet) Scope { return inMemory{ids} }

// Chosen returns the scope of ids that someone has named.
func (j *Job) Chosen(ids *hotkeys.IDSet) Scope { return chosen{inMemory{ids}, registered{j}} }

type inMemory struct{ ids *hotkeys.IDSet }

func (s inMemory) Len() int { return s.ids.Len() }

func (s inMemory) feed(context.Context, context.CancelCauseFunc) Feed { return &setFeed{ids: s.ids} }

func (s inMemory) sample(context.Context) ([]string, error) { return s.ids.Sample(VetSample), nil }

type registered struct{ job *Job }

func (s registered) Len() int { return s.job.List.IDCount }

func (s registered) feed(ctx context.Context, fail context.CancelCauseFunc) Feed {
	return s.job.streamRegistered(ctx, fail)
}

func (s registered) sample(ctx context.Context) ([]string, error) {
	return s.job.engine.Registry.SomeIDs(ctx, s.job.List.Name, VetSample)
}

type chosen struct {
	inMemory
	list registered
}

// sample adds registered ids, since the chosen ones may all be of deleted rows.
func (s chosen) sample(ctx context.Context) ([]string, error) {
	own := s.ids.Sample(VetSample)
	others, err := s.list.sample(ctx)
	return append(own, slices.DeleteFunc(others, func(id string) bool { return slices.Contains(own, id) })...), err
}
