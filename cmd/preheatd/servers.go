package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/connect"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/migrations"
	"github.com/preheatd/preheatd/rebuild"
)

// servers is an engine with its open connections.
type servers struct {
	*rebuild.Engine
	redis redis.UniversalClient
	loads int // how many list queries can run at a time
}

// disconnect closes whatever has been opened.
func (a *app) disconnect() {
	closers, closed := a.closers, make(chan struct{})
	a.closers = nil
	go func() {
		for _, closeOne := range slices.Backward(closers) {
			closeOne()
		}
		close(closed)
	}()
	// A pool waits 15 s for a server that has gone silent, and the process is about to end.
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}

func (a *app) openPool(url string, conns int) (*pgxpool.Pool, error) {
	pool, err := connect.Postgres(url, conns)
	if err == nil {
		a.closers = append(a.closers, pool.Close)
	}
	return pool, err
}

// registryConns is the registry's part of --max-db-conns. Beside a source, two
// keep a long read of ids from holding up the poll for edits.
func (a *app) registryConns() int {
	if source, _ := a.sourceURL.optional(); source != "" { // openServers reports the error
		return min(2, max(1, a.maxDBConns/2))
	}
	return a.maxDBConns
}

// openPostgres connects to the registry's database, migrated or not.
func (a *app) openPostgres(ctx context.Context) (*pgxpool.Pool, error) {
	url, err := a.postgresURL.required()
	if err != nil {
		return nil, err
	}
	pool, err := a.openPool(url, a.registryConns())
	if err != nil {
		return nil, err
	}
	return pool, connect.PingPostgres(ctx, pool)
}

// openRegistry is for commands that need no Redis.
func (a *app) openRegistry(ctx context.Context) (*hotkeys.Registry, *pgxpool.Pool, error) {
	pool, err := a.openPostgres(ctx)
	if err != nil {
		return nil, nil, err
	}
	return hotkeys.NewRegistry(pool), pool, migrations.Check(ctx, pool)
}

// openDatabases connects to the registry and the source, and not to Redis. spare is how
// many connections list SQL must leave to the registry, if it shares the registry's pool.
func (a *app) openDatabases(ctx context.Context, spare int) (*servers, error) {
	sourceURL, err := a.sourceURL.optional()
	if err != nil {
		return nil, err
	}
	registry, pool, err := a.openRegistry(ctx)
	if err != nil {
		return nil, err
	}
	s, sourcePool := &servers{loads: max(1, a.maxDBConns-spare)}, pool
	if sourceURL != "" {
		s.loads = max(1, a.maxDBConns-a.registryConns())
		// It connects on first use, so that a source that is down stops no other work.
		if sourcePool, err = a.openPool(sourceURL, s.loads); err != nil {
			return nil, fmt.Errorf("--source-url: %w", err)
		}
	}
	source := postgres.New(sourcePool, pool, s.loads, a.queryTimeout)
	s.Engine = &rebuild.Engine{Registry: registry, IDs: hotkeys.NewIDSources(registry, source), Source: source}
	return s, nil
}

// openServers is openDatabases with Redis.
func (a *app) openServers(ctx context.Context, spare int) (*servers, error) {
	if _, err := a.redisURL.required(); err != nil {
		return nil, err
	}
	s, err := a.openDatabases(ctx, spare)
	if err != nil {
		return nil, err
	}
	rdb, err := a.openRedis(ctx)
	if err != nil {
		return nil, err
	}
	s.useRedis(rdb, a.keyPrefix)
	return s, nil
}

func (a *app) openRedis(ctx context.Context) (redis.UniversalClient, error) {
	url, err := a.redisURL.required()
	if err != nil {
		return nil, err
	}
	rdb, err := connect.Redis(ctx, url, a.redisTLS)
	if err == nil {
		a.closers = append(a.closers, func() { _ = rdb.Close() })
	}
	return rdb, err
}

func (s *servers) useRedis(rdb redis.UniversalClient, prefix string) {
	s.redis, s.Store, s.Coord = rdb, casscript.New(rdb), coord.New(rdb, prefix)
}

// workers is how many batches to have under way: twice as many as can load, so that Redis works meanwhile.
func (s *servers) workers() int { return 2 * s.loads }

func inList(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("list %q: %w", name, err)
}
