package casscript

import (
	"cmp"
	"slices"
	"unsafe"
)

// bytesPerCall keeps one script call well under a millisecond of Redis's time, and in its CPU's cache.
const bytesPerCall = 48 << 10

// patch is a Set that sends only the bytes that differ. Most refreshes find the
// same row, and then only a version and an expiry do. It spares Redis a copy of
// the value, and its replicas the traffic. The comparison stays whole.
const patch = Shorten + 1

var actionNames = [...]string{Set: "set", Fill: "fill", Delete: "delete", Expire: "expire", Shorten: "shorten", patch: "patch"}

// step is a change as the script takes it. Its fields are passed by pointer,
// which fits an interface without an allocation.
type step struct {
	*Change
	kind
	position      int
	before, bytes string
	offset        int
}

// kind is what the steps of one call have in common.
type kind struct {
	action   Action
	guard    Guard
	renew    bool
	fillLife int64
}

func (k kind) compare(other kind) int {
	if k == other {
		return 0
	}
	return cmp.Or(cmp.Compare(k.action, other.action), cmp.Compare(k.flags(), other.flags()), cmp.Compare(k.fillLife, other.fillLife))
}

// flags is swap.lua's ARGV[2].
func (k kind) flags() string {
	flags := [...]string{SameValue: "vr", SameValueAndExpiry: "ver", SameExpiry: "er", Untouched: "ver"}[k.guard]
	if !k.renew {
		return flags[:len(flags)-1]
	}
	return flags
}

func (k kind) comparesValue() bool  { return k.action != Fill && k.guard != SameExpiry }
func (k kind) comparesExpiry() bool { return k.guard != SameValue }

func stepsOf(changes []Change) []step {
	steps := make([]step, len(changes))
	for i := range changes {
		steps[i] = newStep(changes, i)
	}
	return steps
}

func newStep(changes []Change, position int) step {
	c := &changes[position]
	s := step{Change: c, kind: kind{action: c.Action}, position: position, before: textOf(c.Before.Value), bytes: textOf(c.Value)}
	if c.Action == Fill {
		s.fillLife = c.Time
		return s
	}
	s.guard, s.renew = c.Guard, c.Renew
	if c.Action == Set && s.comparesValue() && len(s.before) == len(s.bytes) {
		// An empty patch that moves no expiry would be no write, and so break no WATCH.
		if from, to := differingSpan(s.before, s.bytes); to-from <= len(s.bytes)/2 && (from < to || c.Time > 0) {
			s.action, s.offset, s.bytes = patch, from, s.bytes[from:to]
		}
	}
	return s
}

// differingSpan returns bounds outside which two strings of one length are equal.
func differingSpan(a, b string) (from, to int) {
	to = len(a)
	for _, stride := range [...]int{4096, 128, 16} {
		for to-from >= stride && a[to-stride:to] == b[to-stride:to] {
			to -= stride
		}
		for to-from >= stride && a[from:from+stride] == b[from:from+stride] {
			from += stride
		}
	}
	return from, to
}

func textOf(value []byte) string { return unsafe.String(unsafe.SliceData(value), len(value)) }

// call is one run of the script.
type call struct {
	steps                []step
	leaseKey, leaseToken string // for lease.lua
}

func (s *Store) splitIntoCalls(steps []step) (calls []call) {
	if s.cluster {
		calls = make([]call, 0, len(steps))
	} else {
		slices.SortFunc(steps, func(a, b step) int { return cmp.Or(a.compare(b.kind), a.position-b.position) })
	}
	for len(steps) > 0 {
		n, size := 0, 0
		for n < min(len(steps), s.keysPerCommand()) && steps[n].kind == steps[0].kind && size < bytesPerCall {
			n, size = n+1, size+len(steps[n].before)+len(steps[n].bytes)
		}
		calls, steps = append(calls, call{steps: steps[:n]}), steps[n:]
	}
	return calls
}

func (c call) arguments(verb string, lua *string) arguments {
	first := &c.steps[0]
	args := append(command(5+4*len(c.steps), verb), lua, len(c.steps)) // enough for most calls
	sharedTime, sharedOffset := true, true
	for i := range c.steps {
		s := &c.steps[i]
		args = append(args, s.Key) // by value: go-redis finds the slot from it
		sharedTime, sharedOffset = sharedTime && s.Time == first.Time, sharedOffset && s.offset == first.offset
	}
	if c.leaseKey != "" {
		args[2], args = len(c.steps)+1, append(args, c.leaseKey)
	}
	args = append(args, &actionNames[first.action], first.flags(), "", "")
	if sharedTime {
		args[len(args)-2] = &first.Time
	}
	if sharedOffset {
		args[len(args)-1] = &first.offset
	}

	for i := range c.steps {
		s := &c.steps[i]
		if s.comparesValue() {
			args = append(args, &s.before)
		}
		if s.comparesExpiry() {
			args = append(args, &s.Before.ExpireAt)
		}
		if s.action == Set || s.action == Fill || s.action == patch {
			args = append(args, &s.bytes)
		}
		if !sharedTime {
			args = append(args, &s.Time)
		}
		if !sharedOffset {
			args = append(args, &s.offset)
		}
	}
	if c.leaseKey != "" {
		args = append(args, c.leaseToken)
	}
	return args
}
