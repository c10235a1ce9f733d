package rig

import (
	"context"
	"net/url"
	"testing"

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

// Restart stops the server, if it runs, and starts it on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	require.NoError(s.t, s.Server.Restart(context.Background()))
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
