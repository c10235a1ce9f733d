package coord

import (
	"context"
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"
)

// Replica is a daemon's heartbeat.
type Replica struct {
	ID    string `json:"id"`
	Until int64  `json:"until"` // when it counts as gone, in Redis's milliseconds
	Held  int    `json:"held"`  // how many locks it has
	// Able is false while it cannot reach Postgres.
	Able bool `json:"able"`
}

// Heartbeat announces self, and returns all replicas that are alive at now.
func (b *Coord) Heartbeat(ctx context.Context, self Replica, now int64) ([]Replica, error) {
	pipe, key := b.rdb.Pipeline(), b.replicasKey()
	pipe.HSet(ctx, key, self.ID, encode(self))
	pipe.Expire(ctx, key, time.Hour)
	all := pipe.HGetAll(ctx, key)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, failed("announce this replica in Redis", err)
	}
	var alive []Replica
	var gone []string
	for id, text := range all.Val() {
		var replica Replica
		if json.Unmarshal([]byte(text), &replica) == nil && replica.Until > now {
			alive = append(alive, replica)
		} else {
			gone = append(gone, id)
		}
	}
	return alive, b.Leave(ctx, gone...)
}

// Leave removes replicas.
func (b *Coord) Leave(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	return failed("remove a replica from Redis", b.rdb.HDel(ctx, b.replicasKey(), ids...).Err())
}

// Unlocked returns those of the shards that nobody runs. One whose lock cannot be read is left out.
func (b *Coord) Unlocked(ctx context.Context, shards []Shard) []Shard {
	locks := askEach(ctx, b.rdb, shards, func(pipe redis.Pipeliner, s Shard) *redis.IntCmd { return pipe.Exists(ctx, b.LockKey(s)) })
	var free []Shard
	for i, lock := range locks {
		if count, err := lock.Result(); err == nil && count == 0 {
			free = append(free, shards[i])
		}
	}
	return free
}
