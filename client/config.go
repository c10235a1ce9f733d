package client

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/policy"
)

// Mode says what a read does with a value near or past the end of its lifetime.
type Mode uint8

const (
	// LogicalExpiry returns a stale value at once and rebuilds it in the background.
	LogicalExpiry Mode = iota
	// EarlySync treats a value in the last part of its lifetime as a miss.
	EarlySync
	// EarlyAsync returns such a value and, if it is still the key's value, lets
	// it live for [Grace] at most. The read after that is a miss.
	EarlyAsync
)

// NoRow says how a missing row is stored. Its zero value is the format's default:
// a marker for envelope, hutool and a template that names one, and otherwise no key.
type NoRow string

const (
	// NoRowMarker stores the format's value for a missing row. Every reader of the key must know it.
	NoRowMarker NoRow = policy.NoRowMarker
	// NoRowAbsent leaves the key absent, and remembers the missing row beside it for 2 s.
	NoRowAbsent NoRow = policy.NoRowAbsent
)

const (
	// Grace is the TTL to which [EarlyAsync] shortens a key.
	Grace = 5 * time.Second
	// NoHardTTL as [Config.HardTTL] writes keys without a Redis TTL.
	NoHardTTL = format.NoHardTTL
	// MinTTL is the shortest TTL, as for a list.
	MinTTL = 250 * time.Millisecond
)

// Config describes a [Cache]. Only KeyPattern and TTL are required. Beside a
// daemon, give the first six fields the values of the list's columns.
type Config struct {
	// KeyPattern is the Redis key; its one * stands for the id. Without a * it
	// is a single key, whose id is the zero value.
	KeyPattern string
	// TTL is the logical lifetime of a value.
	TTL time.Duration
	// HardTTL is the Redis TTL: at least 1.5 × TTL, or NoHardTTL. The default is
	// the larger of 2 × TTL and an hour, and none for hutool. By default a load adds
	// or removes no TTL. A format without an expiry, such as raw, has only TTL.
	HardTTL time.Duration
	// Format is a format's name or a template. The default is envelope.
	Format string
	// TimeZone is required by formats that write local times.
	TimeZone string
	NoRow    NoRow

	Mode Mode
	// MaxStale turns a value that has been stale for this long into a miss.
	// It is for LogicalExpiry. The default is no limit.
	MaxStale time.Duration
	// EarlyThreshold is the last part of TTL in which the early modes act. The default is 0.2.
	EarlyThreshold float64
	// NotFoundTTL is the lifetime of a missing row. The default is the smaller of TTL and 30 s.
	NotFoundTTL time.Duration

	// LoadTimeout bounds the loading of one batch. The default is 5 s.
	LoadTimeout time.Duration
	// BatchSize is the most ids that the loader is given at once. The default is 250.
	BatchSize int
	// MaxLoads caps concurrent loader calls for misses. The default is 8.
	MaxLoads int
	// MaxRebuilds caps concurrent loader calls in the background. The default is 2.
	MaxRebuilds int
	// QueueSize caps the keys that wait for background work. The default is 50,000.
	QueueSize int

	// OnError receives the errors that a caller may never see. It is called
	// concurrently and must not block. The default logs one a second with slog.
	OnError func(error)
}

// withDefaults returns the configuration in force.
func (c Config) withDefaults() Config {
	c.EarlyThreshold = cmp.Or(c.EarlyThreshold, 0.2)
	c.NotFoundTTL = cmp.Or(c.NotFoundTTL, min(c.TTL, 30*time.Second))
	c.LoadTimeout = cmp.Or(c.LoadTimeout, 5*time.Second)
	c.BatchSize = cmp.Or(c.BatchSize, 250)
	c.MaxLoads = cmp.Or(c.MaxLoads, 8)
	c.MaxRebuilds = cmp.Or(c.MaxRebuilds, 2)
	c.QueueSize = cmp.Or(c.QueueSize, 50_000)
	if c.OnError == nil {
		c.OnError = logSometimes()
	}
	return c
}

func (c Config) check(f *format.Format) error {
	// A format with coarse times would store a shorter-lived value as already stale.
	shortest := MinTTL + time.Duration(max(0, f.Slack()-256))*time.Millisecond
	switch {
	case c.KeyPattern == "" || strings.Count(c.KeyPattern, "*") > 1:
		return fmt.Errorf(`KeyPattern is %q; it must be a key with at most one *, such as "shop:*"`, c.KeyPattern)
	case c.TTL < shortest:
		return fmt.Errorf("TTL is %v; it must be at least %v", c.TTL, shortest)
	case c.NotFoundTTL != 0 && c.NotFoundTTL < shortest:
		return fmt.Errorf("NotFoundTTL is %v; it must be at least %v", c.NotFoundTTL, shortest)
	case c.HardTTL != 0 && c.HardTTL != NoHardTTL && c.HardTTL < c.TTL+c.TTL/2:
		return fmt.Errorf("HardTTL is %v; it must be at least 1.5 × TTL (%v), or NoHardTTL", c.HardTTL, c.TTL+c.TTL/2)
	case c.Mode > EarlyAsync:
		return fmt.Errorf("unknown Mode %d", c.Mode)
	case c.MaxStale != 0 && c.Mode != LogicalExpiry:
		return errors.New("MaxStale is set, but the early modes never return a stale value")
	case c.EarlyThreshold != 0 && c.Mode == LogicalExpiry:
		return errors.New("EarlyThreshold is set, but Mode is neither EarlySync nor EarlyAsync")
	case !(c.EarlyThreshold >= 0 && c.EarlyThreshold < 1):
		return fmt.Errorf("EarlyThreshold is %v; it must lie between 0 and 1", c.EarlyThreshold)
	case min(c.MaxStale, c.LoadTimeout) < 0:
		return errors.New("MaxStale and LoadTimeout must not be negative")
	case min(c.BatchSize, c.MaxLoads, c.MaxRebuilds, c.QueueSize) < 0:
		return errors.New("BatchSize, MaxLoads, MaxRebuilds and QueueSize must not be negative")
	}
	return nil
}
