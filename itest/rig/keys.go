package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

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

// Calls is how often a Redis server has run a command, in scripts too.
func Calls(ctx context.Context, server redis.UniversalClient, command string) (calls int) {
	_, _ = fmt.Sscanf(server.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_"+command), "calls=%d", &calls)
	return calls
}
