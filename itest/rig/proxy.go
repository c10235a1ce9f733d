package rig

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FaultProxy stands between clients and one server, and fails as networks do.
// Its methods may be called concurrently.
type FaultProxy struct {
	t        testing.TB
	url      string
	target   string
	listener net.Listener
	workers  sync.WaitGroup
	open     atomic.Int64

	mu      sync.Mutex
	epoch   context.Context // connections made in an epoch end with it
	cut     context.CancelFunc
	flowing chan struct{} // closed unless black-holed
	unblock func()        // closes flowing, once
	latency time.Duration
	traps   []*Trap
}

// Proxy starts a FaultProxy in front of the server that serverURL names.
func Proxy(t testing.TB, serverURL string) *FaultProxy {
	t.Helper()
	listener, err := net.Listen("tcp", loopback+":0")
	require.NoError(t, err)
	address := parseURL(t, serverURL)
	p := &FaultProxy{t: t, target: address.Host, listener: listener, flowing: make(chan struct{}), unblock: func() {}}
	address.Host = p.Addr()
	p.url = address.String()
	close(p.flowing)
	p.epoch, p.cut = context.WithCancel(context.Background())

	p.workers.Go(p.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Addr is the proxy's host:port.
func (p *FaultProxy) Addr() string { return p.listener.Addr().String() }

// URL is the server's URL, with the proxy's address.
func (p *FaultProxy) URL() string { return p.url }

// Connections is how many clients are connected.
func (p *FaultProxy) Connections() int { return int(p.open.Load()) }

// Cut closes every connection, and each new one until Heal.
func (p *FaultProxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// BlackHole keeps connections open, new ones too, but passes nothing on.
// What was sent meanwhile arrives after Heal, as TCP would resend it.
func (p *FaultProxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.flowing:
		flowing := make(chan struct{})
		p.flowing, p.unblock = flowing, sync.OnceFunc(func() { close(flowing) })
	default:
	}
}

// SetLatency delays every reply by latency.
func (p *FaultProxy) SetLatency(latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latency = latency
}

// Heal undoes Cut, BlackHole and SetLatency.
func (p *FaultProxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.epoch.Err() != nil {
		p.epoch, p.cut = context.WithCancel(context.Background())
	}
	p.unblock()
	p.latency = 0
}

func (p *FaultProxy) conditions() (epoch context.Context, flowing <-chan struct{}, latency time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.epoch, p.flowing, p.latency
}

func (p *FaultProxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.relay(client) })
	}
}
