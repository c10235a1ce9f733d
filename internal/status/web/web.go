// Package web is a replica's HTTP side: probes, metrics and the status page.
// It changes nothing, and shows no cached data, SQL or credentials.
package web

import (
	"fmt"
	"net/http"
	"time"

	"github.com/preheatd/preheatd/scheduler"
)

// Config is what the server shows.
type Config struct {
	Name, Version string
	// Replica returns nil until the daemon has reached its servers.
	Replica func() *scheduler.Scheduler
	Metrics http.Handler
}

// NewServer returns a server that answers GET and HEAD only.
func NewServer(config Config) *http.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", config.ready)
	routes.HandleFunc("GET /{$}", config.servePage)
	routes.Handle("GET /metrics", config.Metrics)
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			routes.ServeHTTP(w, r)
		}),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
}

// ready says whether this replica can do its work, so that a rollout with a wrong URL stops at its first pod.
func (c Config) ready(w http.ResponseWriter, _ *http.Request) {
	replica := c.Replica()
	if replica == nil {
		http.Error(w, "waiting for Postgres and Redis", http.StatusServiceUnavailable)
		return
	}
	switch view := replica.View(); {
	case !view.PostgresUp:
		http.Error(w, "Postgres is not answering", http.StatusServiceUnavailable)
	case !view.RedisUp:
		http.Error(w, "Redis is not answering", http.StatusServiceUnavailable)
	default:
		_, _ = fmt.Fprintln(w, "ok")
	}
}
