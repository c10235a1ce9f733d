package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

func (v Validator) checkPattern(list hotkeys.List, report *Report) error {
	own := v.Engine.Coord
	for _, key := range []string{own.LockKey(coord.Shard{List: list.Name}), own.FollowLockKey(), own.Prefix()} {
		if _, fits := list.KeyPattern.ID(key); fits {
			return fmt.Errorf("the key pattern %q would reach preheatd's own keys, which begin with %q", list.KeyPattern, own.Prefix())
		}
	}
	for _, other := range v.Lists {
		if other.Name != list.Name && other.KeyPattern.Overlaps(list.KeyPattern) {
			report.warn("the key pattern overlaps %q of list %q: no key may be in both lists", other.KeyPattern, other.Name)
		}
	}
	return nil
}

// A search looks at about a million keys of each master at most, in steps that are short for Redis.
const (
	scanStep  = 2000
	scanSteps = 500
)

// liveIDs returns the ids of some keys that fit the list's pattern, and no more specific one.
func (v Validator) liveIDs(ctx context.Context, list hotkeys.List) (ids []string, err error) {
	var mu sync.Mutex
	collect := func(keys []string) (enough bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			if id, fits := list.KeyPattern.ID(key); fits && len(ids) < rebuild.SampleSize && !v.claimed(key, list) {
				ids = append(ids, id)
			}
		}
		return len(ids) == rebuild.SampleSize
	}
	scan := func(ctx context.Context, master *redis.Client) error {
		var cursor uint64
		for range scanSteps {
			keys, next, err := master.Scan(ctx, cursor, list.KeyPattern.Glob(), scanStep).Result()
			if err != nil {
				return fmt.Errorf("look for live keys in Redis: %w", err)
			}
			if collect(keys) || next == 0 {
				break
			}
			cursor = next
		}
		return nil
	}
	switch rdb := v.Redis.(type) {
	case *redis.ClusterClient:
		err = rdb.ForEachMaster(ctx, scan)
	case *redis.Client:
		err = scan(ctx, rdb)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err // SCAN may repeat a key
}

func (v Validator) claimed(key string, list hotkeys.List) bool {
	return strings.HasPrefix(key, v.Engine.Coord.Prefix()) || slices.ContainsFunc(v.Lists, func(other hotkeys.List) bool {
		_, fits := other.KeyPattern.ID(key)
		return fits && other.KeyPattern.Specificity() > list.KeyPattern.Specificity()
	})
}
