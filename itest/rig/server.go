package rig

import (
	"context"
	"net/url"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

// Server is a server that belongs to one test.
type Server struct {
	*throwaway.Server
	t testing.TB
}

func startServer(t testing.TB, spec throwaway.Spec) *Server {
	t.Helper()
	server, err := throwaway.Start(context.Background(), spec)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return &Server{Server: server, t: t}
}

// Stop shuts the server down in good order, and keeps its files. Postgres and Redis both take SIGINT for that.
func (s *Server) Stop() {
	// These fail only if it has ended.
	_ = s.Signal(syscall.SIGINT)
	_ = s.Signal(syscall.SIGCONT)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = s.Wait(ctx)
	s.Kill()
}

// Restart stops the server, if it runs, and starts it on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	require.NoError(s.t, s.Launch(context.Background()), s.Log())
}

// WithUser returns a server's URL with another user.
func WithUser(t testing.TB, serverURL string, user *url.Userinfo) string {
	t.Helper()
	parsed := parseURL(t, serverURL)
	parsed.User = user
	return parsed.String()
}

func parseURL(t testing.TB, text string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(text)
	require.NoError(t, err)
	return parsed
}
