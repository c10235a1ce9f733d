package casscript

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/redis/go-redis/v9"
)

// The expiries that are not times. The first two are PEXPIRETIME's own answers.
const (
	NoExpiry int64 = -1
	Absent   int64 = -2
	// Unread is the expiry of a present key from [Store.CaptureValues].
	Unread int64 = -3
)

// ErrNotString is the error of a key that holds another Redis type.
var ErrNotString = errors.New("the key holds another Redis type than string")

// Snapshot is the version of a key: what a later [Change] is compared with.
type Snapshot struct {
	Value    []byte // must not be modified
	ExpireAt int64  // a time, NoExpiry, Absent or Unread
	Err      error  // ErrNotString, or why the key could not be read
}

// Present reports whether the key exists.
func (s Snapshot) Present() bool { return s.ExpireAt != Absent }

// endlessExpiry is in the year 5138. Stored data may spell "no TTL" with an expiry from then on.
const endlessExpiry = 100_000_000_000_000

// Persistent reports whether the key is known to have no TTL.
func (s Snapshot) Persistent() bool { return s.ExpireAt == NoExpiry || s.ExpireAt >= endlessExpiry }

// HasTTL reports whether the key is known to expire.
func (s Snapshot) HasTTL() bool { return s.ExpireAt > 0 && s.ExpireAt < endlessExpiry }

// Capture reads the value and the expiry of each key.
//
// The two are not read in one step, and need not be: a write between them
// gives a pair that the key does not have, and the swap refuses it.
func (s *Store) Capture(ctx context.Context, keys []string) []Snapshot {
	return s.capture(ctx, keys, true)
}

// CaptureValues is Capture without the expiries, which cost Redis a sixth of a refresh.
func (s *Store) CaptureValues(ctx context.Context, keys []string) []Snapshot {
	return s.capture(ctx, keys, false)
}

func (s *Store) capture(ctx context.Context, keys []string, withExpiries bool) []Snapshot {
	snaps := make([]Snapshot, len(keys))
	if s.cluster {
		s.captureEach(ctx, keys, snaps, withExpiries)
		return snaps
	}
	for from := 0; from < len(keys); from += s.keysPerCommand() {
		to := min(from+s.keysPerCommand(), len(keys))
		s.captureTogether(ctx, keys[from:to], snaps[from:to], withExpiries)
	}
	return snaps
}

func (s *Store) captureTogether(ctx context.Context, keys []string, snaps []Snapshot, withExpiries bool) {
	pipe := s.rdb.Pipeline()
	values := redis.NewSliceCmd(ctx, appendKeys(command(len(keys), "mget"), keys)...)
	_ = pipe.Process(ctx, values)
	var expiries queuedExpiries
	if withExpiries {
		expiries = s.queueExpiries(ctx, pipe, keys)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		for i := range snaps {
			snaps[i].Err = captureError(err)
		}
		return
	}

	// MGET shows another type as nil. Only GET tells that from an absent key, or a racing write.
	var doubtful []int
	var doubtfulKeys []string
	for i, value := range values.Val() {
		text, isString := value.(string)
		expireAt, _ := expiries.at(i)
		snaps[i] = Snapshot{Value: bytesOf(text), ExpireAt: expireAt}
		if isString != snaps[i].Present() {
			snaps[i].ExpireAt, doubtful, doubtfulKeys = Absent, append(doubtful, i), append(doubtfulKeys, keys[i])
		}
	}
	if len(doubtful) == 0 || !withExpiries && s.noneExists(ctx, doubtfulKeys) {
		return
	}
	again := make([]Snapshot, len(doubtful))
	s.captureEach(ctx, doubtfulKeys, again, withExpiries)
	for n, i := range doubtful {
		snaps[i] = again[n]
	}
}

func (s *Store) noneExists(ctx context.Context, keys []string) bool {
	count := redis.NewIntCmd(ctx, appendKeys(command(len(keys), "exists"), keys)...)
	return s.rdb.Process(ctx, count) == nil && count.Val() == 0
}

func (s *Store) captureEach(ctx context.Context, keys []string, snaps []Snapshot, withExpiries bool) {
	pipe := s.rdb.Pipeline()
	values := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		values[i] = pipe.Get(ctx, key)
	}
	var expiries queuedExpiries
	if withExpiries {
		expiries = s.queueExpiries(ctx, pipe, keys)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for i, value := range values {
		expireAt, err := expiries.at(i)
		switch {
		case errors.Is(value.Err(), redis.Nil) || value.Err() == nil && expireAt == Absent:
			snaps[i] = Snapshot{ExpireAt: Absent}
		case value.Err() != nil:
			snaps[i] = Snapshot{ExpireAt: expireAt, Err: captureError(value.Err())}
		case err != nil:
			snaps[i] = Snapshot{Err: captureError(err)}
		default:
			snaps[i] = Snapshot{Value: bytesOf(value.Val()), ExpireAt: expireAt}
		}
	}
}

func captureError(err error) error {
	if redis.HasErrorPrefix(err, "WRONGTYPE") {
		return ErrNotString
	}
	return fmt.Errorf("read from Redis: %w", err)
}

// bytesOf views a reply as bytes. Copying would double the memory traffic of a batch.
func bytesOf(reply string) []byte {
	return unsafe.Slice(unsafe.StringData(reply), len(reply))
}
