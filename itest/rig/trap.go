package rig

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const maxTrapText = 1024

// Trap stops one connection of a FaultProxy, once, at a chosen request.
type Trap struct {
	t       testing.TB
	text    []byte
	onReply bool
	caught  chan struct{}
	decided chan struct{}
	decide  sync.Once
	pass    bool // set before decided is closed
}

// HoldRequest keeps the next request that contains text from the server.
func (p *FaultProxy) HoldRequest(text string) *Trap { return p.addTrap(text, false) }

// HoldReply lets the next request that contains text reach the server, and
// keeps back what the server sends next on that connection.
func (p *FaultProxy) HoldReply(text string) *Trap { return p.addTrap(text, true) }

// DropReply is HoldReply, but closes the connection in place of the reply.
func (p *FaultProxy) DropReply(text string) *Trap {
	trap := p.HoldReply(text)
	trap.Drop()
	return trap
}

func (p *FaultProxy) addTrap(text string, onReply bool) *Trap {
	require.True(p.t, 0 < len(text) && len(text) <= maxTrapText, "a trap's text must have 1 to %d bytes", maxTrapText)
	trap := &Trap{t: p.t, text: []byte(text), onReply: onReply, caught: make(chan struct{}), decided: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, trap)
	return trap
}

// spring takes the first trap whose text ends in data, and returns the tail
// to pass with the next data.
func (p *FaultProxy) spring(tail, data []byte) (*Trap, []byte) {
	stream := slices.Concat(tail, data)
	nextTail := stream[max(0, len(stream)-maxTrapText):]
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, trap := range p.traps {
		if bytes.Contains(stream[max(0, len(tail)-len(trap.text)+1):], trap.text) {
			p.traps = slices.Delete(p.traps, i, i+1)
			return trap, nextTail
		}
	}
	return nil, nextTail
}

// Caught is closed once the trap has something in it.
func (trap *Trap) Caught() <-chan struct{} { return trap.caught }

// Await waits for Caught, and fails the test if that takes too long.
func (trap *Trap) Await() {
	trap.t.Helper()
	select {
	case <-trap.caught:
	case <-time.After(Patience):
		trap.t.Fatalf("waited %v for a request that contains %q", Patience, trap.text)
	}
}

// Release lets what is held, or will be, go on its way.
func (trap *Trap) Release() { trap.settle(true) }

// Drop discards what is held, or will be, and closes its connection.
func (trap *Trap) Drop() { trap.settle(false) }

func (trap *Trap) settle(pass bool) {
	trap.decide.Do(func() {
		trap.pass = pass
		close(trap.decided)
	})
}

// hold reports whether the connection may go on.
func (trap *Trap) hold(ctx context.Context) bool {
	close(trap.caught)
	select {
	case <-trap.decided:
		return trap.pass
	case <-ctx.Done():
		return false
	}
}
