package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/preheatd/preheatd/internal/pause"
)

// script is one scene. play returns its outcome, or why it broke its promise.
type script struct {
	name, title string
	play        func(*demo, context.Context) (outcome string, err error)
}

var scripts = []script{
	{"cache_aside", "Without preheatd", (*demo).cacheAside},
	{"warm", "With preheatd", (*demo).keepWarm},
	{"stale_job", "A slow refresh races the application", (*demo).staleJob},
	{"failover", "The replica that does the work is killed", (*demo).failover},
	{"flush", "Redis loses everything", (*demo).flush},
	{"follow", "A commit reaches Redis at once", (*demo).follow},
}

// readingTime is time to read a line before the next.
const readingTime = 1600 * time.Millisecond

func (d *demo) cacheAside(ctx context.Context) (string, error) {
	d.view.tell(fmt.Sprintf("An application reads %d shops through Redis, where each lives for %v. "+
		"When a key has expired, its next reader must wait for Postgres.", shops, ttl))
	if err := d.measure(ctx, 5*time.Second); err != nil {
		return "", err
	}
	if d.scene.Misses == 0 {
		return "", errors.New("no key expired")
	}
	return fmt.Sprintf("%d reads missed, and each cost a query.", d.scene.Misses), nil
}

const registration = `INSERT INTO preheat.lists (name, key_pattern, ttl, refresh_ahead, query)
VALUES ('shops', 'shop:*', '%v', '%v',
  'SELECT *, now() AS read_at FROM shop WHERE id = ANY($1)');
INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', id FROM shop;`

func (d *demo) keepWarm(ctx context.Context) (string, error) {
	d.view.tell("The application stays as it is. Two statements tell preheatd what to keep warm, " +
		"and three replicas of \"preheatd run\" start:")
	sql := fmt.Sprintf(registration, ttl, ttl/2)
	d.view.quote(sql)
	if err := d.exec(ctx, sql); err != nil {
		return "", err
	}
	if err := d.startReplicas(ctx); err != nil {
		return "", err
	}
	d.view.tell("Each has a status page, such as " + d.statusPage())
	if err := await(ctx, "every shop to be warm", func() (bool, error) {
		r, err := d.report(ctx)
		return r.Keys == shops && r.Unchecked+r.Missing+r.Overdue == 0 && r.Backlog < shops/10, err
	}); err != nil {
		return "", err
	}
	if err := d.beginMeasuring(ctx); err != nil {
		return "", err
	}
	if err := d.measure(ctx, ttl+time.Second); err != nil {
		return "", err
	}
	if d.scene.Misses+d.scene.Expired > 0 {
		return "", fmt.Errorf("%d reads missed, and %d got an expired value", d.scene.Misses, d.scene.Expired)
	}
	return fmt.Sprintf("No miss and no expired value for %.0f s, longer than a key lives. "+
		"Keys are reloaded before they expire, about %d to a query.", d.scene.Seconds, d.scene.Rows/max(1, d.scene.Queries)), nil
}

// The list is paused, so that only the held job works on it. Its query waits
// for an advisory lock, after its snapshot has begun.
const heldList = `
	INSERT INTO preheat.lists (name, key_pattern, ttl, paused, query) VALUES ('offers', 'offer:*', '1 hour', true,
		'SELECT id, name, price FROM shop, pg_advisory_xact_lock_shared(1) WHERE id = ANY($1)');
	INSERT INTO preheat.hot_keys (list, id) VALUES ('offers', '7')`

func (d *demo) staleJob(ctx context.Context) (string, error) {
	const key, id, oldPrice, newPrice = "offer:7", 7, 120, 80
	if err := errors.Join(d.exec(ctx, heldList), d.app.publish(ctx, key, id, oldPrice)); err != nil {
		return "", err
	}
	blocker, err := d.app.db.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = blocker.Rollback(ctx) }()
	if _, err := blocker.Exec(ctx, "SELECT pg_advisory_xact_lock(1)"); err != nil {
		return "", err
	}
	finish, err := d.start("warm", "--list", "offers", "--json")
	if err != nil {
		return "", err
	}
	if err := await(ctx, "the refresh to read its row", func() (held bool, err error) {
		err = blocker.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)").Scan(&held)
		return held, err
	}); err != nil {
		return "", err
	}
	d.view.tell(fmt.Sprintf("A refresh of %s reads the price %d from Postgres, and stalls.", key, oldPrice))
	if err := errors.Join(pause.For(ctx, readingTime), d.app.publish(ctx, key, id, newPrice)); err != nil {
		return "", err
	}
	d.view.tell(fmt.Sprintf("The application commits the price %d, and writes it to Redis.", newPrice))
	if err := errors.Join(pause.For(ctx, readingTime), blocker.Rollback(ctx)); err != nil {
		return "", err
	}
	d.view.tell(fmt.Sprintf("The refresh wakes up, and tries to write %d.", oldPrice))

	output, err := finish(ctx)
	if err != nil {
		return "", err
	}
	var job struct{ Superseded int }
	cached, err := d.app.get(ctx, key)
	if err := errors.Join(err, json.Unmarshal(output, &job), d.measure(ctx, readingTime)); err != nil {
		return "", err
	}
	if job.Superseded != 1 || cached.Data.Price != newPrice {
		return "", fmt.Errorf("%d writes were refused, and Redis holds the price %d", job.Superseded, cached.Data.Price)
	}
	return fmt.Sprintf("Refused, as the key had changed meanwhile. Redis still holds %d.", cached.Data.Price), nil
}

func (d *demo) failover(ctx context.Context) (string, error) {
	before, err := d.report(ctx)
	if err != nil {
		return "", err
	}
	d.view.tell(fmt.Sprintf("Replica %s holds the list's lock in Redis. It gets kill -9.", before.Runner))
	for name, replica := range d.started {
		if name == before.Runner {
			replica.Kill()
		}
	}
	killedAt, after := time.Now().UnixMilli(), before
	if err := d.timeRecovery(ctx, "another replica to refresh a key", func() (_ bool, err error) {
		after, err = d.report(ctx)
		return after.Runner != before.Runner && after.LastSuccess > killedAt, err
	}); err != nil {
		return "", err
	}
	if d.scene.Misses > 0 {
		return "", fmt.Errorf("%d reads missed", d.scene.Misses)
	}
	return fmt.Sprintf("Replica %s was refreshing keys %.1f s later. No read missed.", after.Runner, d.scene.WaitSeconds), nil
}

func (d *demo) flush(ctx context.Context) (string, error) {
	d.view.tell("FLUSHALL removes every key, and preheatd's locks with them.")
	if err := d.app.rdb.FlushAll(ctx).Err(); err != nil {
		return "", err
	}
	// Readers alone never get there: their keys expire before the coldest is read.
	if err := d.timeRecovery(ctx, "every shop to be back", func() (bool, error) {
		cached, err := d.app.cached(ctx)
		return cached == shops, err
	}); err != nil {
		return "", err
	}
	return fmt.Sprintf("All %d keys were back after %.1f s, loaded in batches. Meanwhile %d reads missed.",
		shops, d.scene.WaitSeconds, d.scene.Misses), nil
}

// timeRecovery notes how long it takes for a condition to hold, and then takes the scene's figures.
func (d *demo) timeRecovery(ctx context.Context, what string, holds func() (bool, error)) error {
	began := time.Now()
	if err := await(ctx, what, holds); err != nil {
		return err
	}
	d.scene.WaitSeconds = time.Since(began).Seconds()
	return d.measure(ctx, 2*readingTime)
}
