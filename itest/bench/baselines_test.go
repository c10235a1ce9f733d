package bench

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// The baselines have their ids in memory and their connections open before the
// clock starts. They write bare rows, under keys of their own.
type baselines struct {
	*site
	pool *pgxpool.Pool
	rdb  redis.UniversalClient
	sql  string
}

const (
	unguardedBatchKeys = 250
	unguardedWorkers   = 4
	perKeyWorkers      = 10
)

// baselines reach the servers by the same way as the binary does.
func (s *site) baselines() *baselines {
	base := s.connect()
	s.T.Cleanup(base.close)
	base.unguarded() // so that its keys are present too
	return base
}

func (s *site) connect() *baselines {
	config, err := pgxpool.ParseConfig(s.PostgresURL)
	require.NoError(s.T, err)
	config.MaxConns = perKeyWorkers
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(s.T, err)
	return &baselines{site: s, pool: pool, rdb: s.dialRedis(), sql: "SELECT id::text, row_to_json(q) FROM (" + s.query + ") q"}
}

func (s *site) dialRedis() redis.UniversalClient {
	options, err := redis.ParseURL(s.RedisURL)
	require.NoError(s.T, err)
	return redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{options.Addr}, IsClusterMode: len(s.masters) > 1})
}

func (b *baselines) close() {
	b.pool.Close()
	_ = b.rdb.Close()
}

// fromCold is the unguarded batch with what a command cannot skip: it connects, and reads the ids.
func (b *baselines) fromCold() float64 {
	return rate(b.keys, func() {
		cold := b.connect()
		defer cold.close()
		_, err := cold.pool.Exec(b.T.Context(), "SELECT id FROM preheat.hot_keys WHERE list = 'items' ORDER BY position")
		require.NoError(b.T, err)
		cold.unguarded()
	})
}

// unguarded is the fastest that a refresh can reasonably be: one query and one
// pipeline of SETs for a batch, with no capture and no comparison.
func (b *baselines) unguarded() float64 {
	if _, err := strconv.Atoi(b.idList[0]); err != nil || strings.Contains(b.query, "text[]") {
		return inBatches(b, b.idList)
	}
	return inBatches(b, b.numbers(len(b.idList)))
}

func (b *baselines) numbers(n int) []int64 {
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i], _ = strconv.ParseInt(b.idList[i], 10, 64)
	}
	return numbers
}

func inBatches[ID int64 | string](b *baselines, ids []ID) float64 {
	ctx := b.T.Context()
	return inParallel(b, ids, unguardedBatchKeys, unguardedWorkers, func(batch []ID) error {
		rows, _ := b.pool.Query(ctx, b.sql, batch)
		pipe := b.rdb.Pipeline()
		for rows.Next() {
			row := rows.RawValues()
			pipe.Set(ctx, "base:"+string(row[0]), string(row[1]), time.Hour+time.Millisecond)
		}
		if pipe.Len() != len(batch) {
			return errors.Join(rows.Err(), pgx.ErrNoRows)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
}

// perKey is the usual hand-written preheater: GET, SELECT and SET for each key.
func (b *baselines) perKey(keys int) float64 {
	ctx := b.T.Context()
	return inParallel(b, b.numbers(keys), 1, perKeyWorkers, func(id []int64) error {
		key := "base:" + strconv.FormatInt(id[0], 10)
		var row []byte
		if err := b.rdb.Get(ctx, key).Err(); err != nil {
			return err
		}
		if err := b.pool.QueryRow(ctx, "SELECT row_to_json(item) FROM item WHERE id = $1", id[0]).Scan(&row); err != nil {
			return err
		}
		return b.rdb.Set(ctx, key, row, time.Hour).Err()
	})
}

func inParallel[ID int64 | string](b *baselines, ids []ID, size, workers int, work func([]ID) error) float64 {
	parts := make(chan []ID, len(ids)/size+1)
	for part := range slices.Chunk(ids, size) {
		parts <- part
	}
	close(parts)
	return rate(len(ids), func() {
		var group errgroup.Group
		for range workers {
			group.Go(func() error {
				for part := range parts {
					if err := work(part); err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(b.T, group.Wait())
	})
}
