package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/preheatd/preheatd/internal/connect"
	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/internal/status/metrics"
	"github.com/preheatd/preheatd/internal/status/web"
	"github.com/preheatd/preheatd/migrations"
	"github.com/preheatd/preheatd/rebuild"
	"github.com/preheatd/preheatd/scheduler"
)

type runOptions struct {
	tick     time.Duration
	listen   string
	name     string
	maxStale time.Duration
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: `Run the daemon. Any number of replicas may run at once; they share the lists.
If Postgres or Redis is down, it waits.`,
		Example: "  preheatd run --tick 1s --listen :9464",
		RunE:    a.action(func(ctx context.Context, _ []string) error { return a.run(ctx, o) }),
	}
	flags := command.Flags()
	flags.DurationVar(&o.tick, "tick", time.Second, "time between elections; a lock lasts four")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:9464", "address of /healthz, /readyz, /metrics and the status page")
	flags.StringVar(&o.name, "name", "", "this replica's name in reports (default: the host name)")
	flags.DurationVar(&o.maxStale, "max-stale", 24*time.Hour, "how long past its logical expiry a value is kept while it cannot be refreshed")
	return command
}

func (a *app) run(ctx context.Context, o runOptions) (err error) {
	if o.tick < 50*time.Millisecond || o.tick > time.Minute {
		return usageError("--tick must be from 50ms to 1m")
	}
	if o.name == "" {
		if o.name, err = os.Hostname(); err != nil {
			return err
		}
	}
	followURL, err := a.followTarget()
	if err != nil {
		return err
	}

	// HTTP comes first, so that the probes answer during an outage at the start.
	var replica atomic.Pointer[scheduler.Scheduler]
	counters := metrics.New(buildVersion(), replica.Load)
	server := web.NewServer(web.Config{Name: o.name, Version: buildVersion(), Replica: replica.Load, Metrics: counters.Handler()})
	if err := a.serve(server, o.listen); err != nil {
		return err
	}
	defer func() { _ = server.Close() }()

	s, err := a.awaitServers(ctx)
	if s == nil {
		return err
	}

	noteLoad := collectCloselyWhenIdle()
	replica.Store(scheduler.New(scheduler.Config{
		Engine: s.Engine, Redis: s.redis, Name: o.name, Tick: o.tick, Loads: s.loads, MaxStale: o.maxStale, Log: a.log,
		FollowURL: followURL,
		Observe: func(list string, batch *rebuild.Batch) {
			counters.Observe(list, batch)
			noteLoad(batch.Loaded)
		},
	}))

	a.log.Info("started", zap.String("name", o.name), zap.String("version", buildVersion()))
	defer a.log.Info("stopped")
	return replica.Load().Run(ctx)
}

// serve listens at once, and answers until the server is closed.
func (a *app) serve(server *http.Server, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return usageError(fmt.Sprintf("--listen must be like 127.0.0.1:9464 or :9464, not %q", address))
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	a.log.Info("listening", zap.String("url", "http://"+listener.Addr().String()))
	server.ErrorLog = zap.NewStdLog(a.log)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.log.Error("HTTP has failed", zap.Error(err))
		}
	}()
	return nil
}

// awaitServers waits out an outage, but not a mistake. It returns no servers and no error if ctx ends first.
func (a *app) awaitServers(ctx context.Context) (*servers, error) {
	for attempt := 0; ctx.Err() == nil; attempt++ {
		s, err := a.openServers(ctx, 1)
		if _, usage := errors.AsType[*exitError](err); err == nil || usage ||
			errors.Is(err, connect.ErrUnusable) || errors.Is(err, migrations.ErrNotMigrated) || errors.Is(err, os.ErrNotExist) {
			return s, err
		}
		a.disconnect()
		if attempt%10 == 0 && ctx.Err() == nil {
			a.log.Warn("waiting for the servers", zap.Error(err))
		}
		_ = pause.For(ctx, time.Second) // the loop looks at ctx
	}
	return nil, nil
}
