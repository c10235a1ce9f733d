package scheduler

import (
	"context"
	"reflect"
	"time"
)

const registryTimeout = 3 * time.Second

// readRegistry reports whether the lists have changed. While Postgres is down,
// the last ones that were read stay in force.
func (s *Scheduler) readRegistry(parent context.Context) (changed bool) {
	ctx, cancel := context.WithTimeout(parent, registryTimeout)
	defer cancel()
	lists, err := s.Engine.Registry.Lists(ctx)
	if err != nil {
		s.warnings.note(parent, "the registry cannot be read", err)
		return false
	}
	// A replica that has lost only the source can refresh nothing either.
	if err := s.Engine.Source.Reach(ctx); err != nil {
		s.warnings.note(parent, "the source cannot be reached", err)
	} else {
		s.registryAt.Store(new(time.Now()))
	}
	before := s.lists.Swap(&lists)
	return before == nil || !reflect.DeepEqual(*before, lists)
}
