package casscript

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"unsafe"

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

var actionNames = [...]string{Set: "set", Fill: "fill", Delete: "delete", Expire: "expire", Shorten: "shorten"}

// Change is one guarded action.
type Change struct {
	Key    string
	Action Action
	Before Snapshot
	// CompareExpiry makes the expiry part of the version, for bytes that can repeat.
	CompareExpiry bool
	Value         []byte
	Time          int64 // milliseconds; see the actions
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

// bytesPerCall keeps one script call to about a millisecond of Redis's time.
const bytesPerCall = 384 << 10

//go:embed swap.lua
var swapSource string

var swapScript = redis.NewScript(swapSource)

// Swap applies each change whose key is still as captured. Keys must be distinct.
func (s *Store) Swap(ctx context.Context, changes []Change) []Result {
	results := make([]Result, len(changes))
	calls := s.splitIntoCalls(changes)
	uncached := s.send(ctx, calls, "evalsha", swapScript.Hash(), changes, results)
	// A pipeline does not recover from NOSCRIPT. Those calls did not run, so they can go again.
	s.send(ctx, uncached, "eval", swapSource, changes, results)
	return results
}

// call is the positions of the changes that go into one run of the script.
type call []int

func (s *Store) splitIntoCalls(changes []Change) []call {
	type kind struct {
		action        Action
		compareExpiry bool
		fillLife      int64
	}
	kindOf := func(c *Change) kind {
		if c.Action == Fill {
			return kind{action: Fill, fillLife: c.Time}
		}
		return kind{action: c.Action, compareExpiry: c.CompareExpiry}
	}

	var calls []call
	order := make([]int, 0, len(changes))
	placed := make([]bool, len(changes))
	for first := range changes {
		if placed[first] {
			continue
		}
		from, size, want := len(order), 0, kindOf(&changes[first])
		for i := first; i < len(changes) && len(order)-from < s.keysPerCommand() && size < bytesPerCall; i++ {
			if c := &changes[i]; !placed[i] && kindOf(c) == want {
				placed[i], order = true, append(order, i)
				size += len(c.Before.Value) + len(c.Value)
			}
		}
		calls = append(calls, order[from:])
	}
	return calls
}

// sentOnce stops go-redis from resending a command whose reply was lost,
// whatever retries the client is set to.
type sentOnce struct{ *redis.IntSliceCmd }

func (sentOnce) NoRetry() bool { return true }

func (s *Store) send(ctx context.Context, calls []call, verb, script string, changes []Change, results []Result) (uncached []call) {
	if len(calls) == 0 {
		return nil
	}
	pipe := s.rdb.Pipeline()
	cmds := make([]sentOnce, len(calls))
	for i, c := range calls {
		cmds[i] = sentOnce{redis.NewIntSliceCmd(ctx, c.arguments(verb, script, changes)...)}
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

func (c call) arguments(verb, script string, changes []Change) arguments {
	first := &changes[c[0]]
	args := append(command(5+5*len(c), verb), script, len(c))
	sharedTime := true
	for _, i := range c {
		args = append(args, changes[i].Key)
		sharedTime = sharedTime && changes[i].Time == first.Time
	}
	args = append(args, &actionNames[first.Action], first.CompareExpiry, "")
	if sharedTime {
		args[len(args)-1] = &first.Time
	}

	// Pointers into one slice spare an allocation for each value.
	values := make([]string, 0, 2*len(c))
	view := func(value []byte) *string {
		values = append(values, unsafe.String(unsafe.SliceData(value), len(value)))
		return &values[len(values)-1]
	}
	for _, i := range c {
		change := &changes[i]
		if change.Action != Fill {
			args = append(args, view(change.Before.Value))
			if change.CompareExpiry {
				args = append(args, &change.Before.ExpireAt)
			}
		}
		if change.Action == Set || change.Action == Fill {
			args = append(args, view(change.Value))
		}
		if !sharedTime {
			args = append(args, &change.Time)
		}
	}
	return args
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
		for _, i := range c {
			results[i] = failure
		}
		return
	}
	for _, i := range c {
		results[i] = Result{Outcome: Applied, ExpireAt: reply[0]}
	}
	for _, position := range reply[1:] {
		results[c[position-1]] = Result{Outcome: Refused}
	}
}
