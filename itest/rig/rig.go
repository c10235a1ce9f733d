// Package rig drives the real preheatd binary against real servers, for the
// tests and benchmarks under itest. Their TestMain must call testbed.Main.
package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/testbed"
	"github.com/preheatd/preheatd/migrations"
)

// Patience is the deadline of a wait that is expected to end well before.
const Patience = 30 * time.Second

// Rig is a migrated database and a Redis.
type Rig struct {
	T                     testing.TB
	PostgresURL, RedisURL string // what the binary is given
	DB                    *pgxpool.Pool
	Redis                 redis.UniversalClient
	Env                   []string // more variables for the binary
}

// New returns a rig with a database and a Redis server of its own.
func New(t testing.TB) *Rig {
	t.Helper()
	server := testbed.Redis(t)
	return On(t, testbed.Database(t), server.URL(), server.Client())
}

// On returns a rig on the given servers. To put a proxy or a pooler in the
// binary's way, change the rig's URLs afterwards.
func On(t testing.TB, postgresURL, redisURL string, client redis.UniversalClient) *Rig {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), postgresURL)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	_, _, err = migrations.Apply(t.Context(), pool)
	require.NoError(t, err)
	return &Rig{T: t, PostgresURL: postgresURL, RedisURL: redisURL, DB: pool, Redis: client}
}

// Exec runs SQL: several statements, if there are no arguments.
func (r *Rig) Exec(sql string, args ...any) {
	r.T.Helper()
	_, err := r.DB.Exec(r.T.Context(), sql, args...)
	require.NoError(r.T, err)
}

// ShopQuery is the query of the list that [Rig.Shops] registers.
const ShopQuery = "SELECT id, name FROM shop WHERE id = ANY($1)"

// Shops creates the table shop (id, name), with ids from 1 to rows and every
// name 'old', and registers them all as the list shops, with the keys shop:*.
// Each of set is an assignment for that list's row, such as "format = 'raw'".
func (r *Rig) Shops(rows int, ttl time.Duration, set ...string) {
	r.T.Helper()
	sql := fmt.Sprintf(`
		CREATE TABLE shop (id bigint PRIMARY KEY, name text);
		INSERT INTO shop SELECT id, 'old' FROM generate_series(1, %d) id;
		ANALYZE shop;
		INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ('shops', 'shop:*', '%s', make_interval(secs => %f));
		INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', id::text FROM shop ORDER BY shop.id;`, rows, ShopQuery, ttl.Seconds())
	for _, assignment := range set {
		sql += "UPDATE preheat.lists SET " + assignment + " WHERE name = 'shops';"
	}
	r.Exec(sql + "UPDATE preheat.lists SET revision = 0 WHERE name = 'shops'")
}

// ShopKeys returns the keys shop:1 to shop:n.
func ShopKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("shop:", i+1)
	}
	return keys
}

// Get returns a string key's value, or "" if it is absent or cannot be read.
func (r *Rig) Get(key string) string { return r.Redis.Get(r.T.Context(), key).Val() }

// Set writes a key as an application would. A ttl of 0 is none.
func (r *Rig) Set(key, value string, ttl time.Duration) {
	r.T.Helper()
	require.NoError(r.T, r.Redis.Set(r.T.Context(), key, value, ttl).Err())
}

// Del deletes a key as an application would.
func (r *Rig) Del(key string) {
	r.T.Helper()
	require.NoError(r.T, r.Redis.Del(r.T.Context(), key).Err())
}

// TTL returns a key's PTTL: -1 for none and -2 for an absent key.
func (r *Rig) TTL(key string) time.Duration { return r.Redis.PTTL(r.T.Context(), key).Val() }

// Envelope is a value of the default format, read without preheatd's own reader.
type Envelope struct {
	Version    string          `json:"version"`
	ExpireTime int64           `json:"expireTime"`
	Data       json.RawMessage `json:"data"`
}

// Name is the name in a shop's row, or "".
func (e Envelope) Name() string {
	var row struct{ Name string }
	_ = json.Unmarshal(e.Data, &row) // no row, no name
	return row.Name
}

// Envelopes reads keys in one pipeline. One that is absent, or no envelope, is the zero value.
func (r *Rig) Envelopes(keys ...string) []Envelope {
	pipe := r.Redis.Pipeline()
	values := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		values[i] = pipe.Get(r.T.Context(), key)
	}
	_, _ = pipe.Exec(r.T.Context())
	envelopes := make([]Envelope, len(keys))
	for i, value := range values {
		_ = json.Unmarshal([]byte(value.Val()), &envelopes[i])
	}
	return envelopes
}

// Envelope reads one key.
func (r *Rig) Envelope(key string) Envelope { return r.Envelopes(key)[0] }

// AppEnvelope is a shop's value as an application would write it.
func AppEnvelope(id int, name string, expiry time.Time) string {
	return fmt.Sprintf(`{"version":"app-%d","expireTime":%d,"data":{"id":%d,"name":%q}}`, time.Now().UnixNano(), expiry.UnixMilli(), id, name)
}

// Await waits for a condition.
func (r *Rig) Await(what string, condition func() bool) {
	r.T.Helper()
	testbed.Eventually(r.T, Patience, what, condition)
}

// AwaitShops waits until shop:1 to shop:n all hold that name.
func (r *Rig) AwaitShops(n int, name string) {
	r.T.Helper()
	r.Await(fmt.Sprintf("%d shops named %s", n, name), func() bool {
		for _, envelope := range r.Envelopes(ShopKeys(n)...) {
			if envelope.Name() != name {
				return false
			}
		}
		return true
	})
}
