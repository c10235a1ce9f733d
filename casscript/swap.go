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
	// Set replaces a present key's value. Time is its expiry, NoExpiry or KeepTTL.
	Set Action = iota
	// Fill writes an absent key. Time is its lifetime, and its expiry a multiple of FillGrain.
	Fill
	// Delete removes a present key.
	Delete
	// Expire gives a present key the expiry Time, or NoExpiry.
	Expire
	// Shorten lets a present key live for Time at most. It never lengthens a TTL.
	Shorten
)

const (
	// KeepTTL as the Time of a Set leaves the key's expiry as it is.
	KeepTTL int64 = 0
	// FillGrain is in milliseconds.
	FillGrain = 128
)

// Guard is what must be as it was captured, for a [Change] to apply.
type Guard uint8

// The guards.
const (
	SameValue Guard = iota
	SameValueAndExpiry
	SameExpiry
	// Untouched is SameValueAndExpiry, and no write since a [Store.Watch] began.
	Untouched
)

// Change is one guarded action.
type Change struct {
	Key    string
	Action Action
	Guard  Guard
	// Renew lets Time only postpone an expiry: a longer TTL stays, and so does the lack of one.
	Renew  bool
	Before Snapshot
	Value  []byte
	Time   int64 // milliseconds; see the actions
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
	steps, results := stepsOf(changes), make([]Result, len(changes))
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
