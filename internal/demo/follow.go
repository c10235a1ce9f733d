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

func (d *demo) follow(ctx context.Context) (string, error) {
	d.view.tell("So far, a changed row waited seconds for its next refresh. " +
		"Now the list follows Postgres's replication stream, with no trigger:")
	d.view.quote(followShops + "\n$ preheatd follow setup")
	if err := d.startFollowing(ctx); err != nil {
		return "", err
	}
	d.view.tell(fmt.Sprintf("The application changes %d prices, in Postgres only.", commits))
	arrivals := make([]time.Duration, commits)
	for i := range arrivals {
		var err error
		if arrivals[i], err = d.timeCommit(ctx, 1+i, 200+i); err != nil {
			return "", err
		}
		if err := pause.For(ctx, 20*time.Millisecond); err != nil {
			return "", err
		}
	}
	slices.Sort(arrivals)
	median, slowest := arrivals[commits/2], arrivals[commits-1]
	d.scene.WaitSeconds = median.Seconds()
	if err := d.measure(ctx, 0); err != nil {
		return "", err
	}
	if median > promisedArrival {
		return "", fmt.Errorf("half of the commits took %v or more to reach Redis", median.Round(time.Millisecond))
	}
	return fmt.Sprintf("From the start of the UPDATE until Redis had the new price: %.1f ms (median), and %.1f ms at most.",
		1000*median.Seconds(), 1000*slowest.Seconds()), nil
}

func (d *demo) startFollowing(ctx context.Context) error {
	if err := d.exec(ctx, followShops); err != nil {
		return err
	}
	finish, err := d.start("follow", "setup")
	if err != nil {
		return err
	}
	if _, err := finish(ctx); err != nil {
		return err
	}
	var problem string
	if err := await(ctx, "a replica to follow commits", func() (following bool, _ error) {
		report, err := d.coord().FollowReport(ctx)
		following, problem = report.Following("shops", time.Now().UnixMilli())
		return following, err
	}); err != nil {
		return fmt.Errorf("%w: %s", err, problem)
	}
	return pause.For(ctx, readingTime) // following begins with a reload of the list
}

// timeCommit returns how long it takes until a new price can be read from Redis.
func (d *demo) timeCommit(ctx context.Context, id, price int) (time.Duration, error) {
	began := time.Now()
	if err := d.app.setPrice(ctx, id, price); err != nil {
		return 0, err
	}
	err := await(ctx, "a commit to reach Redis", func() (bool, error) {
		cached, err := d.app.get(ctx, shopKey(id))
		if errors.Is(err, redis.Nil) {
			return false, nil
		}
		return cached.Data.Price == price, err
	})
	return time.Since(began), err
}
