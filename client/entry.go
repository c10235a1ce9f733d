package client

import (
	"errors"
	"math"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
)

// entry is a stored value as a reader takes it. Times are on Redis's clock.
type entry struct {
	data    []byte // nil for a missing row
	expiry  int64  // 0 if it is stale at once
	created int64  // 0 if unknown
}

const never = math.MaxInt64

var errJavaObject = errors.New("the value is a serialized Java object")

// open reads a present key into value. An error means that the key is foreign.
func (c *Cache[K, V]) open(snap casscript.Snapshot, now int64, value *V) (entry, error) {
	if snap.Err != nil {
		return entry{}, snap.Err
	}
	stored, err := c.format.Read(snap.Value)
	if err != nil {
		return entry{}, err
	}
	if c.codec.Content == format.Text && len(stored.Data) >= 4 && string(stored.Data[:4]) == "\xac\xed\x00\x05" {
		return entry{}, errJavaObject
	}
	err = c.codec.decode(stored.Data, value)
	// "" is a row if the type can hold it. null would decode as a row of zeros.
	if c.codec.Content == format.JSON && c.format.IsMarker(snap.Value, c.codec.Shape) && (err != nil || string(stored.Data) != `""`) {
		*value, stored.Data, err = *new(V), nil, nil
	}
	return c.entryOf(stored, snap, now), err
}

func (c *Cache[K, V]) entryOf(stored format.Value, snap casscript.Snapshot, now int64) entry {
	e, life := entry{data: stored.Data, expiry: stored.Expiry, created: stored.Created}, c.config.TTL.Milliseconds()
	if e.data == nil {
		life = c.config.NotFoundTTL.Milliseconds()
	}
	switch {
	case c.format.HasExpiry():
	case e.data != nil && snap.Persistent():
		e.expiry = never
	case e.data != nil:
		e.expiry = c.rules.FreshUntil(snap, now)
	case snap.HasTTL() && snap.ExpireAt <= now+life: // a marker that lasts longer needs a load to confirm it
		e.expiry = snap.ExpireAt
	}
	if e.created == 0 && e.expiry > 0 && e.expiry != never {
		e.created = e.expiry - life
	}
	return e
}

// verdict is what a read must do about an entry.
type verdict uint8

const (
	serve verdict = iota
	serveAndShorten
	serveAndRebuild
	reloadEarly // a miss, but the entry will do if the load fails
	reload
)

func (v verdict) loads() bool { return v >= serveAndRebuild }

func (c *Cache[K, V]) judge(key string, e entry, now int64) verdict {
	left, logical := e.expiry-now, c.config.Mode == LogicalExpiry
	early := !logical && e.data != nil && float64(left) <= c.config.EarlyThreshold*float64(c.config.TTL.Milliseconds())
	switch {
	case left > 0 && !early:
		return serve
	case left > 0 && c.config.Mode == EarlyAsync:
		return serveAndShorten
	case (left > 0 || e.data == nil) && c.pauses.confirms(key, e.data == nil):
		return serve
	case left > 0:
		return reloadEarly
	case logical && (c.config.MaxStale == 0 || -left < c.config.MaxStale.Milliseconds()):
		return serveAndRebuild
	}
	return reload
}
