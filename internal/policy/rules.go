package policy

import (
	"cmp"
	"errors"
	"time"

	"github.com/preheatd/preheatd/internal/format"
)

const (
	// FillLife is the longest that a fill lives without being settled.
	FillLife = 30 * time.Second
	// SettleAfter is the time that an application has to commit, after it has deleted or written a key.
	SettleAfter = 2 * time.Second
	// lookAgainWithin is how long a missing row or a foreign value is taken for granted.
	lookAgainWithin = time.Minute

	settleAfter = int64(SettleAfter / time.Millisecond)
)

// The ways to store that an id has no row.
const (
	NoRowMarker = "marker"
	NoRowAbsent = "absent"
)

// Settings are a list's columns, or a client's configuration. A zero field is the default.
type Settings struct {
	Format       *format.Format
	TTL          time.Duration
	RefreshAhead time.Duration
	HardTTL      time.Duration // or format.NoHardTTL
	NoRow        string
	// NoRowTTL is the lifetime of a marker. If it is set, Redis keeps one for only twice as long.
	NoRowTTL time.Duration
}

// Rules are the policy for one list. They are safe for concurrent use.
type Rules struct {
	// Overwrite lets foreign strings be replaced. Set it before the first use.
	Overwrite bool

	format *format.Format
	expiry expiry
	// row and noRow have the lifetimes of the two kinds of value.
	row, noRow cycle
	marker     bool

	// hardTTLChosen: the Redis TTL is an order, and applies to keys that others wrote too.
	hardTTLChosen bool
	persistent    bool // preheatd's own keys get no Redis TTL
	markersExpire bool // but its markers do
	fillLife      int64
	backstop      int64
}

// New returns the rules, or why the settings contradict each other.
func New(s Settings) (*Rules, error) {
	r := &Rules{
		format: s.Format, expiry: expiryOf(s.Format), hardTTLChosen: s.HardTTL != 0,
		marker: s.NoRow == NoRowMarker || s.NoRow == "" && s.Format.NamesMarker(),
	}
	noRowTTL := cmp.Or(s.NoRowTTL, min(s.TTL, lookAgainWithin))
	ahead := cmp.Or(s.RefreshAhead, s.TTL/5)
	r.row = newCycle(s.TTL, ahead, s.Format.Slack())
	r.noRow = newCycle(noRowTTL, time.Duration(float64(noRowTTL)*float64(ahead)/float64(s.TTL)), s.Format.Slack())

	backstop := max(2*s.TTL, time.Hour)
	if s.HardTTL > 0 {
		backstop = s.HardTTL
	}
	r.backstop = backstop.Milliseconds()
	r.row.redisTTL = r.expiry.redisTTL(s.TTL, backstop)
	r.noRow.redisTTL = r.expiry.redisTTL(noRowTTL, cmp.Or(2*s.NoRowTTL, backstop))
	r.persistent = s.HardTTL == format.NoHardTTL || s.HardTTL == 0 && s.Format.Persistent()
	r.markersExpire = s.NoRowTTL != 0
	r.fillLife = min(FillLife.Milliseconds(), r.row.redisTTL)

	switch {
	case s.HardTTL != 0 && !r.ExpiryInValue():
		return nil, errors.New("the format holds no expiry, so the Redis TTL is ttl: leave hard_ttl unset")
	case s.NoRow != "" && s.NoRow != NoRowMarker && s.NoRow != NoRowAbsent:
		return nil, errors.New("no_row must be marker or absent")
	case r.marker && s.Format.Raw():
		return nil, errors.New("raw has no marker for a missing row: leave no_row unset")
	}
	return r, nil
}

// Format is the list's.
func (r *Rules) Format() *format.Format { return r.format }

// WritesMarkers reports whether a missing row is stored as a value, and not as an absent key.
func (r *Rules) WritesMarkers() bool { return r.marker }

// ExpiryInValue reports whether a value holds its expiry. If not, that is the key's Redis TTL.
func (r *Rules) ExpiryInValue() bool { return r.expiry != inRedis{} }

// Period is the time from one read of a row to the next.
func (r *Rules) Period() time.Duration { return time.Duration(r.row.period()) * time.Millisecond }

// RedisTTL is how long Redis keeps a row that preheatd has filled and nobody refreshes; 0 is for ever.
func (r *Rules) RedisTTL() time.Duration {
	if r.persistent {
		return 0
	}
	return time.Duration(r.row.redisTTL) * time.Millisecond
}

// SettlePatience is how long a fill that could be settled may wait behind other
// work. Fills settle as fast as they were made, so this leaves room for a slowdown of three times.
func (r *Rules) SettlePatience() int64 { return (r.fillLife - settleAfter) / 4 }

// settles is false when keys live too briefly for a fill to need settling.
func (r *Rules) settles() bool { return r.fillLife > settleAfter+1000 }

func (r *Rules) cycle(hasRow bool) *cycle {
	if hasRow {
		return &r.row
	}
	return &r.noRow
}
