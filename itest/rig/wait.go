package rig

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is the deadline of a wait that is expected to end well before.
const Patience = 30 * time.Second

// Eventually calls cond, on the caller's goroutine, until it holds, and fails
// the test if it still does not after timeout.
func Eventually(t testing.TB, timeout time.Duration, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for !cond() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for: %s", timeout, what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Await is [Eventually] with [Patience].
func (r *Rig) Await(what string, condition func() bool) {
	r.T.Helper()
	Eventually(r.T, Patience, what, condition)
}

// Throughout checks again and again, for that long, something that must stay true.
func (r *Rig) Throughout(length time.Duration, what string, holds func() bool) {
	r.T.Helper()
	for end, polls := time.Now().Add(length), time.Tick(100*time.Millisecond); time.Now().Before(end); <-polls {
		require.True(r.T, holds(), what)
	}
}
