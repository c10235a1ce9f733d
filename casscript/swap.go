package casscript

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Action is what a [Change] does to its key.
type Action uint8

const (
	// Set replaces a present key's value. Time is its expiry, or NoExpiry.
	Set Action = iota
	// Fill writes an absent key provisionally. Time is its lifetime.
	Fill
	// Delete removes a present key.
	Delete
	// Expire gives a present key the expiry Time, or NoExpiry.
	Expire
	// Shorten lets a present key live for Time at most. It never lengthens a TTL.
	Shorten
)

// Change is one guarded action.
type Change struct {
	Key    string
	Action Action
	Before Snapshot
	// CompareExpiry makes the expiry part of the version, for bytes that can repeat.
	CompareExpiry bool
	// KeepNoTTL makes Set leave a key that has no TTL without one, whatever Time is.
	KeepNoTTL bool
	Value     []byte
	Time      int64 // milliseconds; see the actions
}

// ExpiryChange gives a key another expiry, if both its value and its expiry are still as captured.
func ExpiryChange(key string, before Snapshot, expireAt int64) Change {
	return Change{Key: key, Action: Expire, Before: before, CompareExpiry: true, Time: expireAt}
}

// Outcome says what became of a [Change].
type Outcome uint8

const (
	// Applied: the key was as captured, and the action was carried out.
	Applied Outcome = iota
	// Refused: the key had changed, and was left alone.
	Refused
	// Rejected: Redis answered with an error.
	Rejected
	// Unknown: no answer came. The change is not sent again, since a second
	// copy could undo a delete that followed the first. Start again from the capture.
	Unknown
)

// Result is the answer to one [Change].
type Result struct {
	Outcome  Outcome
	ExpireAt int64 // of an applied Fill
	Err      error // for Rejected and Unknown
}

//go:embed swap.lua
var swapSource string

var swapScript = newScript(swapSource)

// Swap applies each change whose key is still as captured. Keys must be distinct.
func (s *Store) Swap(ctx context.Context, changes []Change) []Result {
	steps, results := make([]step, len(changes)), make([]Result, len(changes))
	for i := range changes {
		steps[i] = newStep(changes, i)
	}
	s.run(ctx, swapScript, s.splitIntoCalls(s.swapLarge(ctx, steps, results)), results)
	return results
}

// script is Lua source with its hash.
type script struct{ source, hash string }

func newScript(source string) script {
	return script{source: source, hash: redis.NewScript(source).Hash()}
}

func (s *Store) run(ctx context.Context, lua script, calls []call, results []Result) {
	uncached := s.send(ctx, calls, "evalsha", &lua.hash, results)
	// A pipeline does not recover from NOSCRIPT. Those calls did not run, so they can go again.
	s.send(ctx, uncached, "eval", &lua.source, results)
}

// sentOnce stops go-redis from resending a command whose reply was lost,
// whatever retries the client is set to.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

func (s *Store) send(ctx context.Context, calls []call, verb string, lua *string, results []Result) (uncached []call) {
	if len(calls) == 0 {
		return nil
	}
	pipe := s.rdb.Pipeline()
	cmds := make([]sentOnce, len(calls))
	for i, c := range calls {
		cmds[i] = sentOnce{redis.NewCmd(ctx, c.arguments(verb, lua)...)}
		_ = pipe.Process(ctx, cmds[i])
	}
	_, _ = pipe.Exec(ctx) // each command has its own error

	for i, c := range calls {
		err := c.record(cmds[i].Cmd, results)
		if err == nil {
			continue
		}
		fail(c.steps, err, results)
		if redis.HasErrorPrefix(err, "NOSCRIPT") {
			uncached = append(uncached, c)
		}
	}
	return uncached
}

// record reads the script's reply.
func (c call) record(cmd *redis.Cmd, results []Result) error {
	expireAt, err := cmd.Int64()
	var refused []int64
	if err != nil {
		reply, err := cmd.Int64Slice()
		if err != nil {
			return err
		}
		expireAt, refused = reply[0], reply[1:]
	}
	for i := range c.steps {
		results[c.steps[i].position] = Result{Outcome: Applied, ExpireAt: expireAt}
	}
	for _, n := range refused {
		results[c.steps[n-1].position] = Result{Outcome: Refused}
	}
	return nil
}

func fail(steps []step, err error, results []Result) {
	failure := Result{Outcome: Unknown, Err: fmt.Errorf("write to Redis: %w", err)}
	if answered(err) {
		failure.Outcome = Rejected
	}
	for i := range steps {
		results[steps[i].position] = failure
	}
}
