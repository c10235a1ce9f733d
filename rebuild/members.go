package rebuild

import (
	"context"
	"fmt"

	"github.com/preheatd/preheatd/hotkeys"
)

// Membership says which of some ids a list has.
type Membership struct {
	Has   []bool // by position
	Count int
}

// Members looks ids up in hot_keys, and runs ids_query only if some are not there.
func (e *Engine) Members(ctx context.Context, list hotkeys.List, ids *hotkeys.IDSet) (Membership, error) {
	m := Membership{Has: make([]bool, ids.Len())}
	mark := func(id []byte) error {
		if i, asked := ids.Index(string(id)); asked && !m.Has[i] {
			m.Has[i] = true
			m.Count++
		}
		return nil
	}
	var err error
	if list.KeyPattern.Single() {
		err = mark(nil)
	} else if err = e.Registry.EachOf(ctx, list, ids, mark); err == nil && m.Count < ids.Len() && list.IDsQuery != "" {
		err = e.Source.EachID(ctx, list.IDsQuery, mark)
	}
	return m, err
}

// CheckCollisions fails if one of the ids would give a key that another of the
// lists already has. Each would undo the other's writes.
func (e *Engine) CheckCollisions(ctx context.Context, list hotkeys.List, ids *hotkeys.IDSet, lists []hotkeys.List) error {
	for _, other := range lists {
		if other.Name == list.Name || !other.KeyPattern.Overlaps(list.KeyPattern) {
			continue
		}
		theirs := hotkeys.NewIDSet(0)
		for i := range ids.Len() {
			if id, fits := other.KeyPattern.ID(list.KeyPattern.Key(ids.At(i))); fits {
				_ = theirs.Add([]byte(id)) // one that is too long cannot be registered
			}
		}
		if theirs.Len() == 0 {
			continue
		}
		// A broken ids_query gives no keys, and must not hold up another list.
		members, err := e.Members(ctx, other, theirs)
		if err != nil && !IsBroken(err) {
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
