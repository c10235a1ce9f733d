package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/internal/pause"
)

const (
	followShops = "UPDATE preheat.lists SET follow = '{public.shop.id}'\nWHERE name = 'shops';"
	commits     = 100
	// Ticks alone would take over a second for most commits.
	promisedArrival = 250 * time.Millisecond
)

func (t *take) follow(ctx context.Context) (string, error) {
	t.view.tell("So far, a changed row waited seconds for its next refresh. " +
		"Now the list follows Postgres's replication stream, with no trigger:")
	t.view.quote(followShops + "\n$ preheatd follow setup")
	if err := t.startFollowing(ctx); err != nil {
		return "", err
	}
	t.view.tell(fmt.Sprintf("The application changes %d prices, in Postgres only.", commits))
	arrivals := make([]time.Duration, commits)
	for i := range arrivals {
		var err error
		if arrivals[i], err = t.timeCommit(ctx, 1+i, 200+i); err != nil {
			return "", err
		}
		if err := pause.For(ctx, 20*time.Millisecond); err != nil {
			return "", err
		}
	}
	slices.Sort(arrivals)
	median, slowest := arrivals[commits/2], arrivals[commits-1]
	t.scene.WaitSeconds = median.Seconds()
	if err := t.measure(ctx, 0); err != nil {
		return "", err
	}
	if median > promisedArrival {
		return "", fmt.Errorf("half of the commits took %v or more to reach Redis", median.Round(time.Millisecond))
	}
	return fmt.Sprintf("From the start of the UPDATE until Redis had the new price: %.1f ms (median), and %.1f ms at most.",
		1000*median.Seconds(), 1000*slowest.Seconds()), nil
}

func (t *take) startFollowing(ctx context.Context) error {
	if err := t.exec(ctx, followShops); err != nil {
		return err
	}
	finish, err := t.start("follow", "setup")
	if err != nil {
		return err
	}
	if _, err := finish(ctx); err != nil {
		return err
	}
	var problem string
	if _, err := await(ctx, "a replica to follow commits", func() (following bool, _ error) {
		report, err := t.coord().FollowReport(ctx)
		following, problem = report.Following("shops", time.Now().UnixMilli())
		return following, err
	}); err != nil {
		return fmt.Errorf("%w: %s", err, problem)
	}
	return pause.For(ctx, breath) // following begins with a reload of the list
}

// timeCommit returns how long it takes until a new price can be read from Redis.
func (t *take) timeCommit(ctx context.Context, id, price int) (time.Duration, error) {
	began := time.Now()
	if err := t.app.setPrice(ctx, id, price); err != nil {
		return 0, err
	}
	_, err := await(ctx, "a commit to reach Redis", func() (bool, error) {
		cached, err := t.app.get(ctx, shopKey(id))
		if errors.Is(err, redis.Nil) {
			return false, nil
		}
		return cached.Data.Price == price, err
	})
	return time.Since(began), err
}
