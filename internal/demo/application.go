package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	random "math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

const (
	readers        = 8
	readsPerSecond = 2000
)

// application is a plain cache-aside service, with no preheatd code in it.
type application struct {
	db  *pgxpool.Pool
	rdb *redis.Client

	hits, misses atomic.Int64
	expired      atomic.Int64 // hits past their logical expiry
	// The age, in milliseconds, of the oldest row that was served since each was last reset.
	sceneAge, panelAge atomic.Int64
	failure            atomic.Pointer[error]
}

type shop struct {
	ID     int    `json:"id"`
	Name   string `json:"name"`
	Price  int    `json:"price"`
	ReadAt int64  `json:"read_at"` // when it left Postgres
}

type cachedShop struct {
	Version    string `json:"version"`
	ExpireTime int64  `json:"expireTime"`
	Data       shop   `json:"data"`
}

func shopKey(id int) string { return fmt.Sprint("shop:", id) }

// encode is the value of a shop that lives for so long.
func encode(row shop, life time.Duration) []byte {
	value, _ := json.Marshal(cachedShop{Version: rand.Text(), ExpireTime: time.Now().Add(life).UnixMilli(), Data: row}) // plain fields
	return value
}

// prefill caches every shop, with lifetimes spread as in a cache that has long
// been running. A cold start would be unfair to cache-aside.
func (a *application) prefill(ctx context.Context) error {
	rows, _ := a.db.Query(ctx, "SELECT id, name, price FROM shop") // rows reports the error
	defer rows.Close()
	pipe := a.rdb.Pipeline()
	for rows.Next() {
		row, life := shop{ReadAt: time.Now().UnixMilli()}, time.Millisecond+random.N(ttl)
		if err := rows.Scan(&row.ID, &row.Name, &row.Price); err != nil {
			return err
		}
		pipe.Set(ctx, shopKey(row.ID), encode(row, life), life)
	}
	_, err := pipe.Exec(ctx)
	return errors.Join(rows.Err(), err)
}

// read is one reader. It prefers the low ids, as customers prefer a few shops.
func (a *application) read(ctx context.Context) {
	pace := time.NewTicker(time.Second * readers / readsPerSecond)
	defer pace.Stop()
	for ; ctx.Err() == nil; <-pace.C {
		if err := a.serve(ctx, 1+int(shops*math.Pow(random.Float64(), 3))); err != nil && ctx.Err() == nil {
			a.failure.Store(&err)
		}
	}
}

func (a *application) serve(ctx context.Context, id int) error {
	cached, err := a.get(ctx, shopKey(id))
	if errors.Is(err, redis.Nil) {
		a.misses.Add(1)
		row, err := a.load(ctx, id)
		if err != nil {
			return err
		}
		return a.rdb.SetNX(ctx, shopKey(id), encode(row, ttl), ttl).Err()
	}
	if err != nil {
		return err
	}
	a.hits.Add(1)
	now := time.Now().UnixMilli()
	if cached.ExpireTime < now {
		a.expired.Add(1)
	}
	raise(&a.sceneAge, now-cached.Data.ReadAt)
	raise(&a.panelAge, now-cached.Data.ReadAt)
	return nil
}

func (a *application) get(ctx context.Context, key string) (cached cachedShop, err error) {
	value, err := a.rdb.Get(ctx, key).Bytes()
	if err == nil {
		err = json.Unmarshal(value, &cached)
	}
	return cached, err
}

func (a *application) load(ctx context.Context, id int) (shop, error) {
	row := shop{ID: id, ReadAt: time.Now().UnixMilli()}
	err := a.db.QueryRow(ctx, "SELECT name, price FROM shop WHERE id = $1", id).Scan(&row.Name, &row.Price)
	return row, err
}

func (a *application) setPrice(ctx context.Context, id, price int) error {
	_, err := a.db.Exec(ctx, "UPDATE shop SET price = $2 WHERE id = $1", id, price)
	return err
}

// publish commits a price, and then writes the shop to key.
func (a *application) publish(ctx context.Context, key string, id, price int) error {
	if err := a.setPrice(ctx, id, price); err != nil {
		return err
	}
	row, err := a.load(ctx, id)
	if err != nil {
		return err
	}
	return a.rdb.Set(ctx, key, encode(row, time.Hour), time.Hour).Err()
}

// cached counts the shops that are in Redis.
func (a *application) cached(ctx context.Context) (int64, error) {
	keys := make([]string, shops)
	for i := range keys {
		keys[i] = shopKey(i + 1)
	}
	return a.rdb.Exists(ctx, keys...).Result()
}

func raise(highest *atomic.Int64, value int64) {
	for seen := highest.Load(); value > seen && !highest.CompareAndSwap(seen, value); {
		seen = highest.Load()
	}
}
