package throwaway

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// Ports lie below the range that the kernel gives to outgoing connections,
	// so that a stopped server finds its port free again. So does a Redis
	// Cluster's second port, which is 10000 higher.
	firstPort    = 12000
	portCount    = 10000
	portAttempts = 5
)

// claimPort tries a few ports, since one that was free can be taken before
// the server listens on it.
func (s *Server) claimPort(ctx context.Context, nextPort func() (int, error)) (err error) {
	for range portAttempts {
		if s.Port, err = nextPort(); err != nil {
			return err
		}
		if err = s.Launch(ctx); !errors.Is(err, errExited) {
			break
		}
	}
	return err
}

func freePort() (port int, err error) {
	for range 100 {
		port = firstPort + rand.IntN(portCount)
		var probe net.Listener
		if probe, err = net.Listen("tcp", loopbackAddr(port)); err == nil {
			return port, probe.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func loopbackAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
