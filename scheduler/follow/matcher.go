package follow

import (
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

// rememberFor is well above the longest that a runner can know of an id before
// the follower does, which is the time between two runs of an ids_query.
const rememberFor = 3 * time.Minute

// matcher picks a list's registered ids from the values that commits touch.
// It remembers the values too, for the ids that it learns of a moment late:
//
//  1. An id is registered, and a runner loads it.
//  2. A commit changes its row. The matcher does not have the id yet.
//  3. The matcher gets the new ids, and finds that this one was touched.
type matcher struct {
	mu            sync.Mutex
	index         *index // nil until the ids have been read
	recent, older bloomFilter
	turnedAt      time.Time
}

func (m *matcher) match(value string, found func(id string)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.index == nil {
		return
	}
	m.recent.add(value)
	if m.index.has(value) {
		found(value)
	}
	for _, id := range m.index.aliases[value] {
		found(id)
	}
}

// adopt switches to other ids, and returns those of them that are new and were touched lately.
func (m *matcher) adopt(next *index) *hints {
	m.mu.Lock()
	last, recent, older := m.index, slices.Clone(m.recent), m.older
	m.index = next
	m.mu.Unlock()

	late := &hints{ids: map[string]struct{}{}}
	if recent == nil && older == nil {
		return late
	}
	consider := func(value, id string) {
		if (recent.mayHave(value) || older.mayHave(value)) && !last.has(id) {
			late.add(id)
		}
	}
	for i := range next.ids.Len() {
		consider(next.ids.At(i), next.ids.At(i))
	}
	for value, ids := range next.aliases {
		for _, id := range ids {
			consider(value, id)
		}
	}
	return late
}

// forget lets old values go. Call it only while the ids are up to date.
func (m *matcher) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.turnedAt) > rememberFor {
		m.recent, m.older, m.turnedAt = nil, m.recent, time.Now()
	}
}

// bloomFilter is a set of fixed size. The more it is given, the more often it claims a value that it was not.
type bloomFilter []uint64

const bloomFilterBits = 1 << 20

func (s *bloomFilter) add(value string) {
	if *s == nil {
		*s = make(bloomFilter, bloomFilterBits/64)
	}
	bit := xxhash.Sum64String(value) % bloomFilterBits
	(*s)[bit/64] |= 1 << (bit % 64)
}

func (s bloomFilter) mayHave(value string) bool {
	bit := xxhash.Sum64String(value) % bloomFilterBits
	return s != nil && s[bit/64]&(1<<(bit%64)) != 0
}
