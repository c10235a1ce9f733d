package main

import (
	"fmt"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/ops"
)

// expiry is what becomes of keys that were being kept warm, and now are not.
type expiry struct {
	FirstAt   time.Time  `json:"first_at"`
	AllBy     time.Time  `json:"all_by"`
	DroppedBy *time.Time `json:"dropped_by"` // nil if they have no Redis TTL
	now       time.Time
}

func expiryOf(list hotkeys.List) *expiry {
	now := time.Now().UTC().Truncate(time.Second)
	e := &expiry{FirstAt: now.Add(list.Ahead()), AllBy: now.Add(list.TTL), now: now}
	if list.Paused {
		e.FirstAt = now
	}
	if kept := ops.ScheduleOf(list).RedisTTL; kept > 0 {
		e.DroppedBy = new(now.Add(kept))
	}
	return e
}

func (e *expiry) String() string {
	text := fmt.Sprintf("Its keys start to expire in about %s, at %s,", roughly(e.FirstAt.Sub(e.now)), clock(e.FirstAt, e.now))
	if e.FirstAt.Equal(e.now) {
		text = "Its keys may have started to expire,"
	}
	text += fmt.Sprintf(" and all will have by %s.", clock(e.AllBy, e.now))
	switch {
	case e.DroppedBy == nil:
		text += " Those without a Redis TTL stay there."
	case e.DroppedBy.After(e.AllBy):
		text += fmt.Sprintf(" Redis drops those that have a TTL by %s.", clock(*e.DroppedBy, e.now))
	}
	return text
}
