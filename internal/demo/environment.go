package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"sync/atomic"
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

// demo is the servers, the replicas and the application that the scenes share.
type demo struct {
	binary  string
	view    *view
	began   time.Time
	env     []string // points preheatd at the servers; flags would show the password in the process list
	app     application
	closers []func() error

	scene Scene   // the one being played
	from  Figures // the totals at which its figures begin

	// By position in replicaNames, and nil until started. The panel reads them while a scene starts them.
	replicas [len(replicaNames)]atomic.Pointer[throwaway.Server]
}

var replicaNames = [...]string{"a", "b", "c"}

func (d *demo) open(ctx context.Context) (err error) {
	postgres, err := d.serve(ctx, throwaway.PostgresSpec("shared_preload_libraries=pg_stat_statements"))
	if err != nil {
		return err
	}
	cache, err := d.serve(ctx, throwaway.RedisSpec())
	if err != nil {
		return err
	}
	d.env = []string{"PREHEATD_POSTGRES_URL=" + postgres.URL(), "PREHEATD_REDIS_URL=" + cache.URL()}
	if d.app.db, err = pgxpool.New(ctx, postgres.URL()+"&pool_max_conns=8"); err != nil {
		return err
	}
	d.app.rdb = redis.NewClient(&redis.Options{Addr: cache.Addr(), ContextTimeoutEnabled: true})
	d.closers = append(d.closers, d.app.rdb.Close, func() error { d.app.db.Close(); return nil })
	if _, _, err := migrations.Apply(ctx, d.app.db); err != nil {
		return err
	}
	if err := d.exec(ctx, fmt.Sprintf(`
		CREATE EXTENSION pg_stat_statements;
		CREATE TABLE shop (id bigint PRIMARY KEY, name text NOT NULL, price int NOT NULL);
		INSERT INTO shop SELECT id, 'Shop ' || id, 100 FROM generate_series(1, %d) id;
		ANALYZE shop`, shops)); err != nil {
		return err
	}
	return d.app.prefill(ctx)
}

// serve starts a server that close ends.
func (d *demo) serve(ctx context.Context, spec throwaway.Spec) (*throwaway.Server, error) {
	server, err := throwaway.Start(ctx, spec)
	if err == nil {
		d.closers = append(d.closers, server.Close)
	}
	return server, err
}

func (d *demo) close() (err error) {
	for _, closer := range slices.Backward(d.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (d *demo) exec(ctx context.Context, sql string) error {
	_, err := d.app.db.Exec(ctx, sql)
	return err
}

// start starts a command, and returns a function that waits for its standard output.
func (d *demo) start(args ...string) (wait func(context.Context) ([]byte, error), err error) {
	command := exec.Command(d.binary, args...)
	command.Env = append(command.Environ(), d.env...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	process, err := throwaway.StartProcess(command)
	if err != nil {
		return nil, err
	}
	d.closers = append(d.closers, func() error { process.Kill(); return nil })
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

func (d *demo) startReplicas(ctx context.Context) error {
	for i, name := range replicaNames {
		replica, err := d.serve(ctx, throwaway.Spec{
			Name: "replica " + name, URL: url.URL{Scheme: "http", Path: "/"}, Env: d.env,
			Command: func(port int) []string {
				return []string{d.binary, "run", "--name", name, "--tick", tick.String(), "--listen", fmt.Sprint("127.0.0.1:", port)}
			},
			ReadyLog: "\tstarted\t",
		})
		if err != nil {
			return err
		}
		d.replicas[i].Store(replica)
	}
	return nil
}

// started yields the name and the server of each replica that has been started.
func (d *demo) started(yield func(string, *throwaway.Server) bool) {
	for i, name := range replicaNames {
		if replica := d.replicas[i].Load(); replica == nil || !yield(name, replica) {
			return
		}
	}
}

// statusPage is the address of a replica that is alive, or "".
func (d *demo) statusPage() (page string) {
	for _, replica := range d.started {
		if replica.Running() {
			page = replica.URL()
		}
	}
	return page
}

func (d *demo) coord() *coord.Coord { return coord.New(d.app.rdb, coord.DefaultPrefix) }

// report is how the list of shops is doing, by its runner's account.
func (d *demo) report(ctx context.Context) (coord.Report, error) {
	reports, err := d.coord().Reports(ctx, coord.ShardsOf("shops", 1))
	if err != nil {
		return coord.Report{}, err
	}
	return reports[0], nil
}
