package hotkeys

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// The limits that the schema also sets.
const (
	MaxIDBytes = 512
	MaxIDs     = 20_000_000
)

// ErrTooManyIDs is the refusal of an id by a set that is full.
var ErrTooManyIDs = fmt.Errorf("more ids than the limit of %d, or 4 GiB, for one list", MaxIDs)

// IDSet is distinct ids in the order that they were added. It takes 4 bytes an id
// beside the text, and 8 more once it is searched, where a map and a slice would take
// 70. It holds no pointers for the collector to trace, and is safe to share once it is built.
type IDSet struct {
	text    strings.Builder
	ends    []uint32
	indexed sync.Once
	slots   []uint32 // open addressing: a position plus one, or 0
	seed    maphash.Seed
}

// NewIDSet returns an empty set with room for about that many ids.
func NewIDSet(capacity int) *IDSet {
	return &IDSet{ends: make([]uint32, 0, capacity), seed: maphash.MakeSeed()}
}

// IDSetOf returns a set of the given ids.
func IDSetOf(ids ...string) (*IDSet, error) {
	s := NewIDSet(len(ids))
	for _, id := range ids {
		if err := s.Add([]byte(id)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Add adds an id, unless the set has it.
func (s *IDSet) Add(id []byte) error {
	if _, found := s.Index(string(id)); found {
		return nil
	}
	return s.AddNew(id)
}

// AddNew adds an id that the set is known not to have.
func (s *IDSet) AddNew(id []byte) error {
	if len(id) > MaxIDBytes {
		return fmt.Errorf("id %.40q… is longer than the limit of %d bytes", id, MaxIDBytes)
	}
	if s.Len() == MaxIDs || s.text.Len()+len(id) > math.MaxUint32 {
		return ErrTooManyIDs
	}
	s.text.Write(id)
	s.ends = append(s.ends, uint32(s.text.Len()))
	switch {
	case s.slots == nil:
	case 4*s.Len() > 3*len(s.slots):
		s.resize(s.Len())
	default:
		s.slots[s.find(string(id))] = uint32(s.Len())
	}
	return nil
}

// Len is the number of ids.
func (s *IDSet) Len() int { return len(s.ends) }

// At returns the id at a position.
func (s *IDSet) At(i int) string {
	start := uint32(0)
	if i > 0 {
		start = s.ends[i-1]
	}
	return s.text.String()[start:s.ends[i]]
}

// All yields the ids in their order.
func (s *IDSet) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < s.Len() && yield(s.At(i)); {
			i++
		}
	}
}

// Range returns the ids from one position up to another.
func (s *IDSet) Range(from, to int) []string {
	ids := make([]string, to-from)
	for i := range ids {
		ids[i] = s.At(from + i)
	}
	return ids
}

// Index returns the position of an id, if the set has it.
func (s *IDSet) Index(id string) (position int, found bool) {
	s.indexed.Do(func() { s.resize(cap(s.ends)) })
	position = int(s.slots[s.find(id)]) - 1
	return position, position >= 0
}

// Sample returns up to n ids, spread evenly over the set.
func (s *IDSet) Sample(n int) []string {
	ids := make([]string, min(n, s.Len()))
	for i := range ids {
		ids[i] = s.At(i * s.Len() / len(ids))
	}
	return ids
}

// Pick returns up to n ids at random, in their order.
func (s *IDSet) Pick(n int) *IDSet {
	if n >= s.Len() {
		return s
	}
	picked := NewIDSet(n)
	for i := 0; picked.Len() < n; i++ {
		if rand.IntN(s.Len()-i) < n-picked.Len() {
			_ = picked.AddNew([]byte(s.At(i))) // a subset is within the limits
		}
	}
	return picked
}

// PositionsIn yields each position, with that id's position in old, or -1 if it is
// not there. old may be nil. It looks an id up only where the order breaks.
func (s *IDSet) PositionsIn(old *IDSet) iter.Seq2[int, int] {
	old = cmp.Or(old, &IDSet{})
	return func(yield func(now, before int) bool) {
		next, unmatched := 0, old.Len()
		for now := range s.Len() {
			before := -1
			switch id := s.At(now); {
			case unmatched == 0:
			case next < old.Len() && old.At(next) == id:
				before = next
			default:
				before, _ = old.Index(id)
			}
			if before >= 0 {
				next, unmatched = before+1, unmatched-1
			}
			if !yield(now, before) {
				return
			}
		}
	}
}

// find returns the slot that holds id, or the free one where it belongs.
func (s *IDSet) find(id string) uint64 {
	mask := uint64(len(s.slots) - 1)
	slot := maphash.String(s.seed, id) & mask
	for s.slots[slot] != 0 && s.At(int(s.slots[slot])-1) != id {
		slot = (slot + 1) & mask
	}
	return slot
}

func (s *IDSet) resize(ids int) {
	s.slots = make([]uint32, 1<<bits.Len(uint(max(8, ids+ids/2))))
	for i := range s.ends {
		s.slots[s.find(s.At(i))] = uint32(i + 1)
	}
}

// Equal reports whether both sets have the same ids in the same order.
func (s *IDSet) Equal(other *IDSet) bool {
	return s.text.String() == other.text.String() && slices.Equal(s.ends, other.ends)
}

// Union returns the ids of first, which may be nil, and then the others of second.
func Union(first, second *IDSet) (*IDSet, error) {
	if first == nil || first.Len() == 0 {
		return second, nil
	}
	if second.Len() == 0 {
		return first, nil
	}
	all := NewIDSet(first.Len() + second.Len())
	for _, set := range []*IDSet{first, second} {
		for id := range set.All() {
			if err := all.Add([]byte(id)); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}
