package client

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/preheatd/preheatd/casscript"
)

// entry is a stored value without its format. Times are on Redis's clock.
type entry struct {
	data    []byte // nil for a missing row
	expiry  int64
	created int64 // 0 if unknown
	// repeatable bytes hold no expiry, so a writer could store the same ones again.
	repeatable bool
}

const never = math.MaxInt64

// now is Redis's time. Only the first call asks Redis.
func (c *Cache[K, V]) now(ctx context.Context) (int64, error) {
	if now := c.store.EstimateNow(); now != 0 {
		return now, nil
	}
	return c.store.Now(ctx)
}

// open reads a present key into value. An error means that the key is foreign.
func (c *Cache[K, V]) open(snap casscript.Snapshot, now int64, value *V) (entry, error) {
	if snap.Err != nil {
		return entry{}, snap.Err
	}
	stored, err := c.format.Read(snap.Value)
	if err != nil {
		return entry{}, err
	}
	e := entry{data: stored.Data, expiry: stored.Expiry, created: stored.Created, repeatable: stored.Expiry == 0}
	if !c.format.HasExpiry() {
		e.expiry = c.expiryFromRedis(snap, now)
		if c.codec.isNull(e.data) {
			e.data = nil
		}
	}
	if e.created == 0 && e.expiry > 0 && e.expiry != never {
		e.created = e.expiry - c.lifetime(e.data).Milliseconds()
	}
	return e, c.codec.decode(e.data, value)
}

func (c *Cache[K, V]) expiryFromRedis(snap casscript.Snapshot, now int64) int64 {
	if snap.Persistent() {
		return never
	}
	if _, provisional := snap.SettleAt(now, c.fillLife()); provisional {
		return snap.ExpireAt - c.fillLife() + c.config.TTL.Milliseconds()
	}
	return snap.ExpireAt
}

// verdict is what a read must do about an entry.
type verdict uint8

const (
	serve verdict = iota
	serveAndRebuild
	serveAndShorten
	reloadEarly // a miss, but the entry will do if the load fails
	reload
)

func (c *Cache[K, V]) judge(e entry, now int64) verdict {
	left := e.expiry - now
	if c.config.Mode == LogicalExpiry {
		switch {
		case left > 0:
			return serve
		case c.config.MaxStale > 0 && -left >= c.config.MaxStale.Milliseconds():
			return reload
		default:
			return serveAndRebuild
		}
	}
	switch {
	case left <= 0:
		return reload
	case e.data == nil || float64(left) > c.config.EarlyThreshold*float64(c.config.TTL.Milliseconds()):
		return serve
	case c.config.Mode == EarlySync:
		return reloadEarly
	default:
		return serveAndShorten
	}
}

func (c *Cache[K, V]) lifetime(data []byte) time.Duration {
	if data == nil {
		return c.config.NotFoundTTL
	}
	return c.config.TTL
}

// wrap returns the bytes to store for data that is new at now.
func (c *Cache[K, V]) wrap(data []byte, now int64) ([]byte, error) {
	stored, _ := c.format.Append(nil, data, now, now+c.lifetime(data).Milliseconds())
	if err := c.format.CheckLimits(stored); err != nil {
		return nil, fmt.Errorf("the value does not fit the format: %w", err)
	}
	return stored, nil
}

func (c *Cache[K, V]) fillLife() int64 { return casscript.FillLife(c.config.HardTTL) }

// redisExpiry is the Redis expiry of an ordinary write over before.
func (c *Cache[K, V]) redisExpiry(data []byte, now int64, before casscript.Snapshot) int64 {
	switch {
	case data == nil: // anyone can ask for any id, so missing rows must not pile up
		return casscript.Unmarked(now + 2*c.config.NotFoundTTL.Milliseconds())
	case c.config.HardTTL == NoHardTTL || c.keepPersistent && before.Persistent():
		return casscript.NoExpiry
	default:
		return casscript.Unmarked(now + c.config.HardTTL.Milliseconds())
	}
}

// untilSettle reports whether the key holds a fill, and how long that must stay provisional.
func (c *Cache[K, V]) untilSettle(snap casscript.Snapshot, now int64) (wait time.Duration, provisional bool) {
	at, provisional := snap.SettleAt(now, c.fillLife())
	if !provisional {
		return 0, false
	}
	return time.Duration(max(0, at-now)) * time.Millisecond, true
}
