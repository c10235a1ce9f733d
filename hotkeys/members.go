package hotkeys

import (
	"context"
	"errors"
	"fmt"

	"github.com/preheatd/preheatd/internal/load"
)

// Members looks ids up in hot_keys, and runs ids_query only if some are not there.
// With an error, it returns those found so far.
func (s *IDSources) Members(ctx context.Context, list List, ids *IDSet) (*Membership, error) {
	m := NewMembership(ids)
	if list.KeyPattern.Single() {
		return m, m.Mark(nil)
	}
	err := s.registry.FindIDs(ctx, list, m)
	if err == nil && m.Count < ids.Len() && list.IDsQuery != "" {
		err = s.db.EachID(ctx, list.IDsQuery, m.Mark)
	}
	return m, err
}

// CheckCollisions fails if one of the ids would give a key that another of the
// lists already has. Each would undo the other's writes.
func (s *IDSources) CheckCollisions(ctx context.Context, list List, ids *IDSet, lists []List) error {
	for _, other := range lists {
		if other.Name == list.Name || !other.KeyPattern.Overlaps(list.KeyPattern) {
			continue
		}
		theirs := NewIDSet(0)
		for own := range ids.All() {
			if id, fits := other.KeyPattern.ID(list.KeyPattern.Key(own)); fits {
				_ = theirs.Add([]byte(id)) // one that is too long cannot be registered
			}
		}
		if theirs.Len() == 0 {
			continue
		}
		// A broken ids_query gives no keys, and must not hold up another list.
		members, err := s.Members(ctx, other, theirs)
		if _, broken := errors.AsType[*load.InvalidError](err); err != nil && !broken {
			return fmt.Errorf("compare with the keys of list %q: %w", other.Name, err)
		}
		for i, has := range members.Has {
			if has {
				return fmt.Errorf("list %q already has %d of these keys, such as %q", other.Name, members.Count, other.KeyPattern.Key(theirs.At(i)))
			}
		}
	}
	return nil
}
