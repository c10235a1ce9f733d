package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/demo/throwaway"
	"github.com/preheatd/preheatd/migrations"
)

const (
	shops = 5000
	// Both are far shorter than in production, so that something happens within seconds.
	ttl  = 6 * time.Second
	tick = 250 * time.Millisecond
)

// stage is the servers, the replicas and the application that the scenes share.
type stage struct {
	binary          string
	view            *view
	postgres, redis *throwaway.Server
	db              *pgxpool.Pool
	rdb             *redis.Client
	app             *application
	closers         []func() error

	mu       sync.Mutex // the panel reads replicas while a scene changes them
	replicas []replica
}

type replica struct {
	*throwaway.Server
	name string
}

func (s *stage) open(ctx context.Context) (err error) {
	if s.postgres, err = throwaway.StartPostgres(ctx, "shared_preload_libraries=pg_stat_statements"); err != nil {
		return err
	}
	s.closers = append(s.closers, s.postgres.Close)
	if s.redis, err = throwaway.StartRedis(ctx); err != nil {
		return err
	}
	s.rdb = redis.NewClient(&redis.Options{Addr: s.redis.Addr(), ContextTimeoutEnabled: true})
	s.closers = append(s.closers, s.redis.Close, s.rdb.Close)
	if s.db, err = pgxpool.New(ctx, s.postgres.URL()+"&pool_max_conns=8"); err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { s.db.Close(); return nil })
	if _, _, err := migrations.Apply(ctx, s.db); err != nil {
		return err
	}
	if err := s.exec(ctx, fmt.Sprintf(`
		CREATE EXTENSION pg_stat_statements;
		CREATE TABLE shop (id bigint PRIMARY KEY, name text NOT NULL, price int NOT NULL);
		INSERT INTO shop SELECT id, 'Shop ' || id, 100 FROM generate_series(1, %d) id;
		ANALYZE shop`, shops)); err != nil {
		return err
	}
	s.app = &application{db: s.db, rdb: s.rdb}
	return s.app.prefill(ctx)
}

func (s *stage) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (s *stage) exec(ctx context.Context, sql string) error {
	_, err := s.db.Exec(ctx, sql)
	return err
}

// variables point preheatd at the stage's servers. Flags would show the password in the process list.
func (s *stage) variables() []string {
	return []string{"PREHEATD_POSTGRES_URL=" + s.postgres.URL(), "PREHEATD_REDIS_URL=" + s.redis.URL()}
}

// start starts a command, and returns a function that waits for its standard output.
func (s *stage) start(args ...string) (wait func(context.Context) ([]byte, error), err error) {
	command := exec.Command(s.binary, args...)
	command.Env = append(command.Environ(), s.variables()...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	process, err := throwaway.StartProcess(command)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() error { process.Kill(); return nil })
	return func(ctx context.Context) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := process.Wait(ctx); err != nil {
			process.Kill()
			return nil, fmt.Errorf("preheatd %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
		}
		return stdout.Bytes(), nil
	}, nil
}

func (s *stage) startReplica(ctx context.Context, name string) error {
	server, err := throwaway.Start(ctx, throwaway.Spec{
		Name: "replica " + name, URL: url.URL{Scheme: "http", Path: "/"}, Env: s.variables(),
		Command: func(port int) []string {
			return []string{s.binary, "run", "--name", name, "--tick", tick.String(), "--listen", fmt.Sprint("127.0.0.1:", port)}
		},
		ReadyLog: "\tstarted\t", StopSignal: syscall.SIGTERM, KillSignal: syscall.SIGKILL,
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, server.Close)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replicas = append(s.replicas, replica{Server: server, name: name})
	return nil
}

func (s *stage) killReplica(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.replicas {
		if r.name == name {
			r.Kill()
		}
	}
}

// statusPage is the address of a replica that is alive, or "".
func (s *stage) statusPage() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range slices.Backward(s.replicas) {
		if r.Running() {
			return r.URL()
		}
	}
	return ""
}

func (s *stage) coord() *coord.Coord { return coord.New(s.rdb, coord.DefaultPrefix) }

// report is how the list of shops is doing, by its runner's account.
func (s *stage) report(ctx context.Context) (coord.Report, error) {
	reports, err := s.coord().Reports(ctx, coord.ShardsOf("shops", 1))
	if err != nil {
		return coord.Report{}, err
	}
	return reports[0], nil
}

// cached counts the shops that are in Redis.
func (s *stage) cached(ctx context.Context) (int64, error) {
	keys := make([]string, shops)
	for i := range keys {
		keys[i] = shopKey(i + 1)
	}
	return s.rdb.Exists(ctx, keys...).Result()
}
