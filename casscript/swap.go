package casscript

import (
	"context"
	_ "embed"
	"errors"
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
	return s.run(ctx, swapScript, s.splitIntoCalls(changes), len(changes))
}

// script is Lua source with its hash.
type script struct{ source, hash string }

func newScript(source string) script {
	return script{source: source, hash: redis.NewScript(source).Hash()}
}

func (s *Store) run(ctx context.Context, lua script, calls []call, changes int) []Result {
	results := make([]Result, changes)
	uncached := s.send(ctx, calls, "evalsha", &lua.hash, results)
	// A pipeline does not recover from NOSCRIPT. Those calls did not run, so they can go again.
	s.send(ctx, uncached, "eval", &lua.source, results)
	return results
}

// sentOnce stops go-redis from resending a command whose reply was lost,
// whatever retries the client is set to.
type sentOnce struct{ *redis.IntSliceCmd }

func (sentOnce) NoRetry() bool { return true }

func (s *Store) send(ctx context.Context, calls []call, verb string, lua *string, results []Result) (uncached []call) {
	if len(calls) == 0 {
		return nil
	}
	pipe := s.rdb.Pipeline()
	cmds := make([]sentOnce, len(calls))
	for i, c := range calls {
		cmds[i] = sentOnce{redis.NewIntSliceCmd(ctx, c.arguments(verb, lua)...)}
		_ = pipe.Process(ctx, cmds[i])
	}
	_, _ = pipe.Exec(ctx) // each command has its own error

	for i, c := range calls {
		reply, err := cmds[i].Result()
		if redis.HasErrorPrefix(err, "NOSCRIPT") {
			uncached = append(uncached, c)
		}
		c.record(reply, err, results)
	}
	return uncached
}

var errNoReply = errors.New("no reply")

func (c call) record(reply []int64, err error, results []Result) {
	if err == nil && len(reply) == 0 {
		err = errNoReply
	}
	if err != nil {
		failure := Result{Outcome: Unknown, Err: fmt.Errorf("write to Redis: %w", err)}
		if answered := redis.Error(nil); errors.As(err, &answered) {
			failure.Outcome = Rejected
		}
		for _, step := range c.steps {
			results[step.position] = failure
		}
		return
	}
	for _, step := range c.steps {
		results[step.position] = Result{Outcome: Applied, ExpireAt: reply[0]}
	}
	for _, refused := range reply[1:] {
		results[c.steps[refused-1].position] = Result{Outcome: Refused}
	}
}
