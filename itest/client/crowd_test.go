package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/demo/throwaway"
	"github.com/preheatd/preheatd/itest/rig"
)

const (
	crowdVariable = "PREHEATD_TEST_CROWD"
	crowdSize     = 1000
	processes     = 3
)

// crowd is what a child process is told.
type crowd struct {
	Database, Redis string
	Cluster         bool
	Mode            client.Mode
}

func TestCrowdsInThreeProcessesCauseOneLoad(t *testing.T) {
	t.Parallel()
	const expired = `{"version":"1","expireTime":1000,"data":{"id":1,"revision":1}}`
	for name, c := range map[string]struct {
		crowd
		stored string
	}{
		"missing":              {},
		"missing on a cluster": {crowd: crowd{Cluster: true}},
		"expired":              {stored: expired},
		"expired in EarlySync": {crowd{Mode: client.EarlySync}, expired},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			var rdb redis.UniversalClient
			if c.Cluster {
				cluster := rig.Cluster(t, 0)
				rdb, c.Redis = cluster.Client(), cluster.Nodes[0].Addr()
			} else {
				server := rig.Redis(t)
				rdb, c.Redis = server.Client(), server.Addr()
			}
			if c.stored != "" {
				require.NoError(t, rdb.Set(ctx, "item:1", c.stored, 0).Err())
			}
			c.Database = rig.Database(t)
			rig.Exec(t, c.Database, `CREATE TABLE item AS SELECT 1::bigint id, 2::bigint revision;
				CREATE TABLE loads (); CREATE TABLE arrivals ()`)

			// No load can end until every goroutine of every process has read the key.
			gate, err := pgx.Connect(ctx, c.Database)
			require.NoError(t, err)
			_, err = gate.Exec(ctx, "BEGIN; LOCK item")
			require.NoError(t, err)
			var children []*throwaway.Process
			for range processes {
				children = append(children, c.start(t))
			}
			rig.Eventually(t, patience, "every crowd to arrive", func() bool {
				return rig.Value[int](t, c.Database, "SELECT count(*) FROM arrivals") == processes
			})
			require.NoError(t, gate.Close(ctx))

			for _, child := range children {
				require.NoError(t, child.Wait(ctx))
			}
			require.Equal(t, 1, rig.Value[int](t, c.Database, "SELECT count(*) FROM loads"))
		})
	}
}

func (c crowd) start(t *testing.T) *throwaway.Process {
	spec, err := json.Marshal(c)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), crowdVariable+"="+string(spec)), os.Stderr
	return rig.Start(t, cmd)
}

// runCrowd is a child's whole life. It ends before its fill is due to settle.
func runCrowd(spec string) error {
	var c crowd
	if err := json.Unmarshal([]byte(spec), &c); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, err := pgxpool.New(ctx, c.Database)
	if err != nil {
		return err
	}
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{c.Redis}, IsClusterMode: c.Cluster})
	cache, err := client.New(rdb, func(ctx context.Context, ids []int64) (map[int64]item, error) {
		if _, err := db.Exec(ctx, "INSERT INTO loads DEFAULT VALUES"); err != nil {
			return nil, err
		}
		return queryItems(ctx, db, "SELECT id, revision, 'client' FROM item WHERE id = ANY($1)", ids)
	}, client.Config{KeyPattern: "item:*", TTL: time.Hour, Mode: c.Mode, LoadTimeout: patience})
	if err != nil {
		return err
	}

	var readers errgroup.Group
	for range crowdSize {
		readers.Go(func() error {
			result, err := cache.Get(ctx, 1)
			if err == nil && result.State != client.Stale && result.Value.Revision != 2 {
				return fmt.Errorf("got %+v", result)
			}
			return err
		})
	}
	poll(ctx, func() bool { return cache.Stats().Misses+cache.Stats().StaleHits == crowdSize })
	if _, err := db.Exec(ctx, "INSERT INTO arrivals DEFAULT VALUES"); err != nil {
		return err
	}
	err = readers.Wait()
	poll(ctx, func() bool {
		result, _ := cache.Get(ctx, 1)
		return result.State == client.Fresh
	})
	return errors.Join(err, ctx.Err(), cache.Close())
}

func poll(ctx context.Context, done func() bool) {
	for ticks := time.Tick(5 * time.Millisecond); !done() && ctx.Err() == nil; {
		<-ticks
	}
}
