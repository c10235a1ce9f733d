package rig

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"time"
)

// A chunk is one read from a connection.
type chunk struct {
	data    []byte
	arrived time.Time
}

// relay serves one client until either side, a trap or Cut ends the connection.
func (p *FaultProxy) relay(client net.Conn) {
	p.open.Add(1)
	defer p.open.Add(-1)
	defer func() { _ = client.Close() }()
	epoch, _, _ := p.conditions()
	ctx, hangUp := context.WithCancel(epoch)
	defer hangUp()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()

	var replyTrap atomic.Pointer[Trap]
	var tail []byte // the end of the previous request chunk, where a match may begin
	p.workers.Go(func() {
		defer hangUp()
		p.forward(ctx, client, server, func(request chunk) bool {
			var trap *Trap
			trap, tail = p.spring(tail, request.data)
			if trap == nil {
				return true
			}
			if trap.onReply {
				replyTrap.Store(trap)
				return true
			}
			return trap.hold(ctx)
		})
	})
	p.workers.Go(func() {
		defer hangUp()
		p.forward(ctx, server, client, func(reply chunk) bool {
			_, _, latency := p.conditions()
			select {
			case <-time.After(time.Until(reply.arrived.Add(latency))):
			case <-ctx.Done():
				return false
			}
			trap := replyTrap.Swap(nil)
			return trap == nil || trap.hold(ctx)
		})
	})
	<-ctx.Done()
}

// forward copies chunks for as long as admit allows.
func (p *FaultProxy) forward(ctx context.Context, from, to net.Conn, admit func(chunk) bool) {
	// Reading ahead keeps the delays of successive chunks from adding up.
	chunks := make(chan chunk, 64)
	p.workers.Go(func() { readChunks(ctx, from, chunks) })
	for next := range chunks {
		if !p.awaitFlow(ctx) || !admit(next) {
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
	p.awaitFlow(ctx) // a black hole hides a hang-up too
}

func (p *FaultProxy) awaitFlow(ctx context.Context) bool {
	_, flowing, _ := p.conditions()
	select {
	case <-flowing:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func readChunks(ctx context.Context, from net.Conn, chunks chan<- chunk) {
	defer close(chunks)
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		select {
		case chunks <- chunk{data: bytes.Clone(buffer[:n]), arrived: time.Now()}:
		case <-ctx.Done():
			return
		}
	}
}
