package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/preheatd/preheatd/internal/load"
)

// Membership says which ids of a set a list has.
type Membership struct {
	Has   []bool // by position
	Count int
	ids   *IDSet
}

// mark notes an id of the list, if it is in the set. It never fails.
func (m *Membership) mark(id []byte) error {
	if i, asked := m.ids.Index(string(id)); asked && !m.Has[i] {
		m.Has[i] = true
		m.Count++
	}
	return nil
}

// lookupCost is about how many ids can be read in order while one is looked up.
const lookupCost = 4

// members finds the ids that the list has in hot_keys. A few cost little, however many it has.
func (r *Registry) members(ctx context.Context, list List, ids *IDSet) (*Membership, error) {
	m := &Membership{Has: make([]bool, ids.Len()), ids: ids}
	switch {
	case list.KeyPattern.Single():
		return m, m.mark(nil)
	case ids.Len() > min(idsPerStatement, list.IDCount/lookupCost):
		return m, r.readIDs(ctx, list, m.mark)
	}
	// The lateral join uses the index even before a bulk insert has been analyzed.
	rows, _ := r.pool.Query(ctx, `
		SELECT asked FROM unnest($2::text[]) asked,
		LATERAL (SELECT FROM preheat.hot_keys WHERE list = $1 AND id = asked LIMIT 1) found`, list.Name, ids.Range(0, ids.Len()))
	return m, visitIDs(rows, m.mark)
}

// Members looks ids up in hot_keys, and runs ids_query only if some are not there.
// With an error, it returns those found so far.
func (s *IDSources) Members(ctx context.Context, list List, ids *IDSet) (*Membership, error) {
	m, err := s.registry.members(ctx, list, ids)
	if err == nil && m.Count < ids.Len() && list.IDsQuery != "" {
		err = s.db.EachID(ctx, list.IDsQuery, m.mark)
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
		if i := slices.Index(members.Has, true); i >= 0 {
			return fmt.Errorf("list %q already has %d of these keys, such as %q", other.Name, members.Count, other.KeyPattern.Key(theirs.At(i)))
		}
	}
	return nil
}
