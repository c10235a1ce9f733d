package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// story tells a checker of one key. A life of 0 is no TTL.
type story struct {
	*checker
	key string
	now time.Time
}

func (s *story) wait(length time.Duration) {
	s.now = s.now.Add(length)
	s.checkAges(s.now)
}

func (s *story) in(life time.Duration) time.Time {
	if life == 0 {
		return time.Time{}
	}
	return s.now.Add(life)
}

func (s *story) write(by string, version int64, life time.Duration) {
	s.set(s.now, s.key, row{Version: version, By: by}, s.in(life))
}

func (s *story) slide(life time.Duration) { s.move(s.now, s.key, s.in(life), byReader) }
func (s *story) renew(life time.Duration) { s.expire(s.now, s.key, s.in(life)) }

// fillOutdated leaves version 1 in the key, with version 3 announced.
func (s *story) fillOutdated() {
	s.announce(s.now, s.key, 3)
	s.write(byJob, 1, provisionalLife)
}

func TestRules(t *testing.T) {
	const ms, second, minute, hour = time.Millisecond, time.Second, time.Minute, time.Hour
	envelope, raw := list{format: "envelope", ttl: hour}, list{format: "raw", ttl: hour}
	brief, followed := list{format: "raw", ttl: 5 * second}, list{format: "raw", ttl: hour, followed: true}

	orphan := func(slide time.Duration) func(*story) {
		return func(s *story) { s.fillOutdated(); s.slide(slide); s.orphanFills(s.now); s.wait(15 * second) }
	}
	commitFor := func(length time.Duration) func(*story) {
		return func(s *story) { s.write(byJob, 1, hour); s.commit(s.now, s.key, 2); s.wait(length) }
	}
	earlyPutBack := func(s *story) { s.write(byEarlyApp, 2, hour); s.write(byJob, 1, hour) }
	refillSameBytes := func(s *story) { s.remove(s.now, s.key); s.fillOutdated(); s.renew(hour) }

	for name, c := range map[string]struct {
		list list
		tell func(*story)
		want []rule
	}{
		"a fill settles":           {raw, func(s *story) { s.fillOutdated(); s.wait(2200 * ms); s.write(byJob, 3, 0); s.wait(minute) }, nil},
		"a fill is left alone":     {raw, func(s *story) { s.fillOutdated(); s.wait(7 * second) }, []rule{outlasted}},
		"a fill waits for a fault": {raw, func(s *story) { s.excuse(); s.fillOutdated(); s.wait(20 * second) }, nil},
		"a rewritten fill has its own life": {raw, func(s *story) {
			s.fillOutdated()
			s.wait(100 * ms)
			s.write(byJob, 2, provisionalLife)
		}, nil},
		"a rewritten fill has no longer": {raw, func(s *story) {
			s.fillOutdated()
			s.wait(100 * ms)
			s.write(byJob, 2, provisionalLife+ms)
		}, []rule{madeToLast}},
		"a fill is renewed early":   {raw, func(s *story) { s.fillOutdated(); s.wait(second); s.renew(provisionalLife) }, []rule{madeToLast}},
		"an ending fill is renewed": {raw, func(s *story) { s.fillOutdated(); s.wait(second); s.slide(3 * second); s.renew(provisionalLife) }, nil},

		"a rewrite keeps a reader's expiry":     {envelope, func(s *story) { s.fillOutdated(); s.slide(minute); s.write(byJob, 2, minute+ms) }, nil},
		"a rewrite adds to a reader's expiry":   {envelope, func(s *story) { s.fillOutdated(); s.slide(minute); s.write(byJob, 2, hour) }, []rule{madeToLast}},
		"a slid fill's filler lives":            {raw, func(s *story) { s.fillOutdated(); s.slide(minute); s.wait(7 * second) }, []rule{outlasted}},
		"an orphan is hidden":                   {raw, orphan(minute), nil},
		"an orphan is hidden until its phase":   {brief, orphan(minute), []rule{outlasted}},
		"an orphan has a version":               {envelope, orphan(minute), []rule{outlasted}},
		"an orphan has under 30 s":              {raw, orphan(20 * second), []rule{outlasted}},
		"bytes repeat where the expiry moves":   {raw, func(s *story) { s.write(byJob, 1, hour); s.slide(second); refillSameBytes(s) }, nil},
		"bytes repeat where the expiry is firm": {raw, func(s *story) { s.write(byJob, 1, hour); refillSameBytes(s) }, []rule{madeToLast}},

		"a commit is within its ttl": {brief, commitFor(5 * second), nil},
		"a commit is past its ttl":   {brief, commitFor(10 * second), []rule{lateCommit}},
		"a followed commit is late":  {followed, commitFor(5 * second), []rule{lateCommit}},

		"a committed value is put back": {raw, func(s *story) { s.write(byApp, 2, hour); s.write(byJob, 1, hour) }, []rule{replacedNewer}},
		"an early value is put back":    {raw, func(s *story) { earlyPutBack(s); s.announce(s.now, s.key, 2) }, []rule{putBack}},
		"an early value meets a fault":  {raw, func(s *story) { s.excuse(); earlyPutBack(s); s.announce(s.now, s.key, 2) }, nil},
		"an early value commits late":   {raw, func(s *story) { earlyPutBack(s); s.remove(s.now, s.key); s.announce(s.now, s.key, 2) }, nil},

		"a TTL is added":                {raw, func(s *story) { s.write(byApp, 1, 0); s.write(byJob, 1, 0); s.renew(hour) }, []rule{addedTTL}},
		"a TTL is removed":              {raw, func(s *story) { s.write(byApp, 1, hour); s.write(byJob, 1, 0) }, []rule{removedTTL}},
		"a stamp is written":            {raw, func(s *story) { s.set(s.now, s.key, row{By: byJob}, time.UnixMilli(noExpiryFrom)) }, []rule{stamped}},
		"a reader's TTL allows renewal": {raw, func(s *story) { s.write(byApp, 1, 0); s.slide(minute); s.renew(hour); s.evict(s.now, s.key) }, nil},
		"an added TTL allows eviction":  {raw, func(s *story) { s.write(byApp, 1, 0); s.renew(hour); s.evict(s.now, s.key) }, []rule{addedTTL, evictedNoTTL}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{checker: newChecker(c.list), key: c.list.key(1), now: time.Now()}
			c.tell(s)
			var broken []rule
			_, violations := s.verdict()
			for _, v := range violations {
				broken = append(broken, v.rule)
			}
			require.Equal(t, c.want, broken)
		})
	}
}
