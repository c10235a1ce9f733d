package board

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Epoch is what a shard's keys are valid for. When a new epoch outdates the
// last, every key is reloaded, due or not.
type Epoch struct {
	Definition string   `json:"definition"` // of the list
	Masters    []string `json:"masters"`    // run ids, sorted
	Request    string   `json:"request"`    // the latest RequestReload
}

// Outdates reports whether keys loaded under old must be loaded again. A master
// that has gone may have taken acknowledged writes with it; a new one beside
// the old has not.
func (e Epoch) Outdates(old Epoch) bool {
	return e.Definition != old.Definition || e.Request != "" && e.Request != old.Request ||
		slices.ContainsFunc(old.Masters, func(id string) bool { return !slices.Contains(e.Masters, id) })
}

// Progress is what one runner of a shard leaves for the next.
type Progress struct {
	Loaded Epoch `json:"loaded"` // the last epoch whose reload was finished
	// Vetted is the last definition that passed the checks on a new or edited list.
	Vetted string `json:"vetted"`
}

// Progress returns what the shard's runners have left, if anything.
func (b *Board) Progress(ctx context.Context, s Shard) (progress Progress, found bool, err error) {
	found, err = getJSON(b.rdb.Get(ctx, b.progressKey(s)), &progress)
	return progress, found, err
}

// RequestReload makes every key of the list due, in whichever daemons run it.
func (b *Board) RequestReload(ctx context.Context, list string) error {
	if err := b.rdb.HSet(ctx, b.reloadsKey(), list, rand.Text()).Err(); err != nil {
		return fmt.Errorf("request a reload of list %q in Redis: %w", list, err)
	}
	return nil
}

// ReloadRequests returns the latest request of each list that has had one.
func (b *Board) ReloadRequests(ctx context.Context) (map[string]string, error) {
	requests, err := b.rdb.HGetAll(ctx, b.reloadsKey()).Result()
	if err != nil {
		return nil, fmt.Errorf("read reload requests from Redis: %w", err)
	}
	return requests, nil
}

// Masters returns the run id of each master. A failover or a restart changes one.
func (b *Board) Masters(ctx context.Context) (ids []string, err error) {
	var mu sync.Mutex
	identify := func(ctx context.Context, master *redis.Client) error {
		info := master.InfoMap(ctx, "server", "replication")
		if info.Err() == nil && info.Item("Replication", "role") != "master" {
			return fmt.Errorf("%s has become a replica", master.Options().Addr)
		}
		mu.Lock()
		defer mu.Unlock()
		ids = append(ids, info.Item("Server", "run_id"))
		return info.Err()
	}
	switch rdb := b.rdb.(type) {
	case *redis.ClusterClient:
		err = rdb.ForEachMaster(ctx, identify)
	case *redis.Client:
		err = identify(ctx, rdb)
	}
	if err != nil {
		return nil, fmt.Errorf("identify the Redis masters: %w", err)
	}
	slices.Sort(ids)
	return ids, nil
}
