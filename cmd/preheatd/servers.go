package main

import (
	"context"
	"fmt"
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
	postgres, sourcePool *pgxpool.Pool
	redis                redis.UniversalClient
	loads                int // how many list queries can run at a time
}

func (s *servers) close() {
	if s.redis != nil {
		_ = s.redis.Close()
	}
	// A pool waits 15 s for a server that has gone silent, and the process is about to end.
	closed := make(chan struct{})
	go func() {
		s.sourcePool.Close()
		s.postgres.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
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
	pool, err := connect.Postgres(url, a.registryConns())
	if err != nil {
		return nil, err
	}
	if err := connect.PingPostgres(ctx, pool); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// openRegistry is for commands that need no Redis. The caller closes the pool.
func (a *app) openRegistry(ctx context.Context) (*hotkeys.Registry, *pgxpool.Pool, error) {
	pool, err := a.openPostgres(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := migrations.Check(ctx, pool); err != nil {
		pool.Close()
		return nil, nil, err
	}
	return hotkeys.NewRegistry(pool), pool, nil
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
	s := &servers{postgres: pool, sourcePool: pool, loads: max(1, a.maxDBConns-spare)}
	if sourceURL != "" {
		s.loads = max(1, a.maxDBConns-a.registryConns())
		// It connects on first use, so that a source that is down stops no other work.
		if s.sourcePool, err = connect.Postgres(sourceURL, s.loads); err != nil {
			pool.Close()
			return nil, fmt.Errorf("--source-url: %w", err)
		}
	}
	source := postgres.New(s.sourcePool, pool, s.loads, a.queryTimeout)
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
		s.close()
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
	return connect.Redis(ctx, url, a.redisTLS)
}

func (s *servers) useRedis(rdb redis.UniversalClient, prefix string) {
	s.redis, s.Store, s.Coord = rdb, casscript.New(rdb), coord.New(rdb, prefix)
}

// workers is how many batches to have under way: twice as many as can load, so that Redis works meanwhile.
func (s *servers) workers() int { return 2 * s.loads }

// job returns the work on a registered list.
func (s *servers) job(ctx context.Context, name string) (*rebuild.Job, error) {
	list, err := s.Registry.List(ctx, name)
	if err != nil {
		return nil, err
	}
	job, err := s.Job(list)
	return job, inList(name, err)
}

func inList(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("list %q: %w", name, err)
}
