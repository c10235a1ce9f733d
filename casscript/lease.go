package casscript

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Lease is one reader's claim to load keys. It is a lock, so that other readers
// wait, and it shows the one race that a [Snapshot] cannot:
//
//  1. A takes the lease of an absent key and reads the old row.
//  2. B commits and calls [Store.Invalidate], which revokes the lease.
//  3. A swaps. The key is absent as it was, but the lease is gone, so A is refused.
type Lease struct {
	store *Store
	token string
}

// NewLease returns a lease that holds no key yet.
func (s *Store) NewLease() Lease { return Lease{store: s, token: rand.Text()} }

// Claim is the answer to [Lease.Acquire] for one key.
type Claim struct {
	Held bool
	// NoRow: the last holder found no row, and said so with [Lease.ReleaseNoRow].
	NoRow bool
	Err   error
}

const noRowToken = "no row"

// Acquire takes each key that no other lease holds, for life at most. Capture
// the keys afterwards: the last holder may just have written them.
func (l Lease) Acquire(ctx context.Context, keys []string, life time.Duration) []Claim {
	pipe := l.store.rdb.Pipeline()
	holders := make([]*redis.StatusCmd, len(keys))
	for i, key := range keys {
		holders[i] = pipe.SetArgs(ctx, LeaseKey(key), l.token, redis.SetArgs{Mode: "NX", Get: true, TTL: life})
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	claims := make([]Claim, len(keys))
	for i, cmd := range holders {
		switch holder, err := cmd.Result(); {
		case errors.Is(err, redis.Nil):
			claims[i].Held = true
		case err != nil:
			claims[i].Err = fmt.Errorf("take the lease: %w", err)
		default:
			// A command that go-redis sent twice meets its own token.
			claims[i] = Claim{Held: holder == l.token, NoRow: holder == noRowToken}
		}
	}
	return claims
}

//go:embed lease.lua
var leaseSource string

var leasedSwapScript = newScript("local function swap(KEYS, ARGV)\n" + swapSource + "end\n" + leaseSource)

// Swap is [Store.Swap] for keys that the lease still holds, and releases them.
func (l Lease) Swap(ctx context.Context, changes []Change) []Result {
	calls := make([]call, len(changes))
	for i := range changes {
		calls[i] = call{steps: []step{newStep(changes, i)}, leaseKey: LeaseKey(changes[i].Key), leaseToken: l.token}
	}
	results := make([]Result, len(changes))
	l.store.run(ctx, leasedSwapScript, calls, results)
	return results
}

// Release gives up those of the keys that the lease still holds. If Redis does
// not answer, they lapse.
func (l Lease) Release(ctx context.Context, keys []string) {
	l.end(ctx, keys, Change{Action: Delete})
}

// ReleaseNoRow is Release for a format that cannot store a missing row. Until
// the given time, or a revocation, [Lease.Acquire] answers NoRow.
func (l Lease) ReleaseNoRow(ctx context.Context, keys []string, until int64) {
	l.end(ctx, keys, Change{Action: Set, Value: []byte(noRowToken), Time: until})
}

func (l Lease) end(ctx context.Context, keys []string, change Change) {
	change.Before.Value = []byte(l.token)
	changes := make([]Change, len(keys))
	for i, key := range keys {
		change.Key = LeaseKey(key)
		changes[i] = change
	}
	l.store.Swap(ctx, changes)
}
