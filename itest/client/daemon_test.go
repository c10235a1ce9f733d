package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/itest/rig"
)

const itemCount = 40

// slowly reads rows and then dawdles, so that writers get in before the swap.
func slowly(writer string) string {
	return "SELECT id, revision, '" + writer + "' AS writer FROM item, pg_sleep(0.02) WHERE id = ANY($1)"
}

// deployment is a table of items, their list, and a daemon that keeps it warm.
type deployment struct {
	db  *pgxpool.Pool
	rdb *redis.Client
}

func deploy(t *testing.T, ttl, refreshAhead time.Duration) deployment {
	server := rig.Redis(t)
	r := rig.On(t, rig.Database(t)+"&pool_max_conns=12", server.URL(), server.Client())
	r.Exec(fmt.Sprintf(`
		CREATE TABLE item (id bigint PRIMARY KEY, revision bigint NOT NULL DEFAULT 0);
		INSERT INTO item (id) SELECT generate_series(0, %d);
		INSERT INTO preheat.lists (name, key_pattern, query, ttl, refresh_ahead) VALUES ('items', 'item:*', $q$%s$q$, '%d ms', '%d ms');
		INSERT INTO preheat.hot_keys (list, id) SELECT 'items', id::text FROM item`,
		itemCount-1, slowly("daemon"), ttl.Milliseconds(), refreshAhead.Milliseconds()))
	r.Daemon("a", "--tick", "100ms")
	rig.Eventually(t, patience, "the daemon's fills", func() bool {
		return len(server.Client().Keys(t.Context(), "item:*").Val()) == itemCount
	})
	return deployment{r.DB, server.Client()}
}

func (d deployment) open(t *testing.T, config client.Config) *client.Cache[int64, item] {
	config.KeyPattern, config.OnError = "item:*", func(err error) { t.Error(err) }
	cache, err := client.New(d.rdb, func(ctx context.Context, ids []int64) (map[int64]item, error) {
		return queryItems(ctx, d.db, slowly("client"), ids)
	}, config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cache.Close()) })
	return cache
}

func itemKey(id int64) string { return fmt.Sprint("item:", id) }

// look reads a key and its mark in one step. The item is zero for an absent key.
func (d deployment) look(ctx context.Context, id int64) (stored item, provisional bool, err error) {
	tx := d.rdb.TxPipeline()
	value, expiry := tx.Get(ctx, itemKey(id)), tx.PExpireTime(ctx, itemKey(id))
	if _, err := tx.Exec(ctx); errors.Is(err, redis.Nil) {
		return item{}, false, nil
	} else if err != nil {
		return item{}, false, err
	}
	var envelope struct{ Data item }
	err = json.Unmarshal([]byte(value.Val()), &envelope)
	return envelope.Data, expiry.Val().Milliseconds()%casscript.FillGrain == 0, err
}

func TestDaemonServesTheClientAndSettlesItsFill(t *testing.T) {
	t.Parallel()
	d := deploy(t, time.Minute, 10*time.Second)
	ctx, cache := t.Context(), d.open(t, client.Config{TTL: time.Minute})
	result, err := cache.Get(ctx, 7)
	require.NoError(t, err)
	require.Equal(t, client.Fresh, result.State)
	require.Equal(t, item{ID: 7, Writer: "daemon"}, result.Value)
	require.Zero(t, cache.Stats().Loads)

	var deleted time.Time
	rig.Eventually(t, patience, "the client to fill a key before the daemon does", func() bool {
		deleted = time.Now()
		require.NoError(t, cache.Invalidate(ctx, 7))
		_, err := cache.Get(ctx, 7)
		require.NoError(t, err)
		stored, provisional, err := d.look(ctx, 7)
		require.NoError(t, err)
		return stored.Writer == "client" && provisional
	})
	require.NoError(t, cache.Close())
	rig.Eventually(t, 20*time.Second, "the daemon to settle the fill", func() bool {
		stored, provisional, err := d.look(ctx, 7)
		require.NoError(t, err)
		return stored.Writer == "daemon" && !provisional
	})
	require.GreaterOrEqual(t, time.Since(deleted), policy.SettleAfter)
}

func TestDaemonsTimestampsDecodeAsDocumented(t *testing.T) {
	t.Parallel()
	d := deploy(t, time.Minute, 10*time.Second)
	_, err := d.db.Exec(t.Context(), `INSERT INTO preheat.lists (name, key_pattern, ttl, query) VALUES ('opening', 'opening', '1 minute',
		$$SELECT at AS millis, to_json(at) AS text FROM (VALUES (timestamptz '2026-03-04 05:06:07.089+00')) AS v (at)$$)`)
	require.NoError(t, err)
	rig.Eventually(t, patience, "the key", func() bool { return d.rdb.Exists(t.Context(), "opening").Val() == 1 })

	type opening struct {
		Millis int64
		Text   time.Time
	}
	cache, err := client.New(d.rdb, func(context.Context, []string) (map[string]opening, error) {
		return nil, errors.New("the daemon's value should do")
	}, client.Config{KeyPattern: "opening", TTL: time.Minute})
	require.NoError(t, err)
	result, err := cache.Get(t.Context(), "")
	require.NoError(t, errors.Join(err, cache.Close()))
	want := time.Date(2026, 3, 4, 5, 6, 7, 89e6, time.UTC)
	require.WithinDuration(t, want, time.UnixMilli(result.Value.Millis), 0)
	require.WithinDuration(t, want, result.Value.Text, 0)
}

func TestNoNewerValueIsOverwritten(t *testing.T) {
	t.Parallel()
	const ttl, writers = time.Second, 4
	d := deploy(t, ttl, ttl/2)
	readers := []*client.Cache[int64, item]{
		d.open(t, client.Config{TTL: ttl}),
		d.open(t, client.Config{TTL: ttl, Mode: client.EarlySync, EarlyThreshold: 0.7}),
	}
	writer := d.open(t, client.Config{TTL: ttl})
	// published is, for each id, the last revision whose cache write has returned.
	var published [itemCount]atomic.Int64
	var seenFromDaemon, seenFromClient atomic.Int64

	group, ctx := errgroup.WithContext(t.Context())
	var stop atomic.Bool
	repeat := func(seed uint64, pause time.Duration, step func(*rand.Rand) error) {
		group.Go(func() error {
			random := rand.New(rand.NewPCG(seed, 0))
			for ticks := time.Tick(pause); !stop.Load(); <-ticks {
				if err := step(random); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for w := range int64(writers) { // each has ids of its own, so an id's writes are in order
		repeat(uint64(w), 50*time.Millisecond, func(random *rand.Rand) error {
			row := item{ID: random.Int64N(itemCount/writers)*writers + w, Writer: "writer"}
			err := d.db.QueryRow(ctx, "UPDATE item SET revision = revision + 1 WHERE id = $1 RETURNING revision", row.ID).Scan(&row.Revision)
			if err != nil {
				return err
			}
			switch how := random.IntN(3); {
			case how == 0 || onlySet(row.ID):
				err = writer.Set(ctx, row.ID, row)
			case how == 1:
				err = writer.Invalidate(ctx, row.ID)
			default:
				err = d.rdb.Del(ctx, itemKey(row.ID)).Err()
			}
			published[row.ID].Store(row.Revision)
			return err
		})
	}
	for i := range 4 {
		repeat(uint64(10+i), 10*time.Millisecond, func(random *rand.Rand) error {
			id := random.Int64N(itemCount)
			floor := published[id].Load()
			result, err := readers[i%2].Get(ctx, id)
			if err == nil && onlySet(id) && result.Value.Revision < floor {
				return fmt.Errorf("read %+v after revision %d was set", result.Value, floor)
			}
			return err
		})
	}
	repeat(20, time.Millisecond, func(random *rand.Rand) error {
		id := random.Int64N(itemCount)
		floor := published[id].Load()
		stored, provisional, err := d.look(ctx, id)
		// Only a fill that raced a delete may be behind, and only while it is provisional.
		if stored.Writer != "" && stored.Revision < floor && (onlySet(id) || !provisional) {
			return fmt.Errorf("%+v stands after revision %d was published", stored, floor)
		}
		if counter := map[string]*atomic.Int64{"daemon": &seenFromDaemon, "client": &seenFromClient}[stored.Writer]; counter != nil && floor > 0 {
			counter.Add(1)
		}
		return err
	})

	defer func() {
		stop.Store(true)
		require.NoError(t, group.Wait())
	}()
	rig.Eventually(t, patience, "enough races to have been run", func() bool {
		refused := readers[0].Stats().Refused + readers[1].Stats().Refused
		return ctx.Err() != nil || refused >= 15 && min(seenFromDaemon.Load(), seenFromClient.Load()) >= 500
	})
}

func onlySet(id int64) bool { return id < itemCount/2 }
