// Package coord is what preheatd's processes share through Redis: who is alive,
// who runs what, how each list is doing, and how much of its cap is spent.
// Losing any of it costs work, never correctness.
package coord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// DefaultPrefix begins each of preheatd's own keys.
const DefaultPrefix = "preheatd:"

// Coord is the shared state under one prefix.
type Coord struct {
	rdb    redis.UniversalClient
	prefix string
	watch  watch
	// published is the last Progress of each shard that this process has run.
	published sync.Map
}

// New returns the shared state whose keys begin with prefix.
func New(rdb redis.UniversalClient, prefix string) *Coord { return &Coord{rdb: rdb, prefix: prefix} }

// Prefix begins each of preheatd's own keys, and no cached key.
func (b *Coord) Prefix() string { return b.prefix }

// Shard is the part of a list that one lock covers. An unsplit list is its shard 0.
type Shard struct {
	List  string `json:"list"`
	Index int    `json:"shard"`
}

func (b *Coord) shardKey(kind string, s Shard) string {
	return b.key(kind + ":" + s.List + ":" + strconv.Itoa(s.Index))
}

// LockKey is the key of a shard's lock. It changes when its cluster node dies, or comes back.
func (b *Coord) LockKey(s Shard) string     { return b.shardKey("lock", s) }
func (b *Coord) reportKey(s Shard) string   { return b.shardKey("report", s) }
func (b *Coord) historyKey(s Shard) string  { return b.shardKey("history", s) }
func (b *Coord) progressKey(s Shard) string { return b.shardKey("progress", s) }
func (b *Coord) capKey(list string) string  { return b.key("cap:" + list) }
func (b *Coord) replicasKey() string        { return b.key("replicas") }
func (b *Coord) reloadsKey() string         { return b.prefix + "reloads" }

// retention is how long Redis remembers a list that nobody runs.
const retention = 7 * 24 * time.Hour

func encode[T Report | FollowReport | Sample | Progress | Replica](value T) []byte {
	text, _ := json.Marshal(value) // plain fields always marshal
	return text
}

// getJSON leaves value as it is if the key is absent or holds something else.
func getJSON[T Report | FollowReport | Progress](cmd *redis.StringCmd, value *T) (found bool, err error) {
	text, err := cmd.Bytes()
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read %s from Redis: %w", cmd.Args()[1], err)
	}
	return json.Unmarshal(text, value) == nil, nil
}

// failed names the step that gave an error, if there is one.
func failed(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}

// askEach sends a command for each shard, all at once. Each has its own error.
func askEach[C redis.Cmder](ctx context.Context, rdb redis.UniversalClient, shards []Shard, ask func(redis.Pipeliner, Shard) C) []C {
	pipe, cmds := rdb.Pipeline(), make([]C, len(shards))
	for i, shard := range shards {
		cmds[i] = ask(pipe, shard)
	}
	_, _ = pipe.Exec(ctx)
	return cmds
}
