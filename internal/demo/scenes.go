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
	play        func(*take, context.Context) (outcome string, err error)
}

var scripts = []script{
	{"cache_aside", "Without preheatd", (*take).cacheAside},
	{"warm", "With preheatd", (*take).keepWarm},
	{"stale_job", "A slow refresh races the application", (*take).staleJob},
	{"failover", "The replica that does the work is killed", (*take).failover},
	{"flush", "Redis loses everything", (*take).flush},
	{"follow", "A commit reaches Redis at once", (*take).follow},
}

// breath is time to read a line before the next.
const breath = 1600 * time.Millisecond

func (t *take) cacheAside(ctx context.Context) (string, error) {
	t.view.tell(fmt.Sprintf("An application reads %d shops through Redis, where each lives for %v. "+
		"When a key has expired, its next reader must wait for Postgres.", shops, ttl))
	if err := t.measure(ctx, 5*time.Second); err != nil {
		return "", err
	}
	if t.scene.Misses == 0 {
		return "", errors.New("no key expired")
	}
	return fmt.Sprintf("%d reads missed, and each cost a query.", t.scene.Misses), nil
}

const registration = `INSERT INTO preheat.lists (name, key_pattern, ttl, refresh_ahead, query)
VALUES ('shops', 'shop:*', '%v', '%v',
  'SELECT *, now() AS read_at FROM shop WHERE id = ANY($1)');
INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', id FROM shop;`

func (t *take) keepWarm(ctx context.Context) (string, error) {
	t.view.tell("The application stays as it is. Two statements tell preheatd what to keep warm, " +
		"and three replicas of \"preheatd run\" start:")
	sql := fmt.Sprintf(registration, ttl, ttl/2)
	t.view.quote(sql)
	if err := t.exec(ctx, sql); err != nil {
		return "", err
	}
	for _, name := range []string{"a", "b", "c"} {
		if err := t.startReplica(ctx, name); err != nil {
			return "", err
		}
	}
	t.view.tell("Each has a status page, such as " + t.statusPage())
	if _, err := await(ctx, "every shop to be warm", func() (bool, error) {
		r, err := t.report(ctx)
		return r.Keys == shops && r.Unchecked+r.Missing+r.Overdue == 0 && r.Backlog < shops/10, err
	}); err != nil {
		return "", err
	}
	if err := t.beginMeasuring(ctx); err != nil {
		return "", err
	}
	if err := t.measure(ctx, ttl+time.Second); err != nil {
		return "", err
	}
	if t.scene.Misses+t.scene.Expired > 0 {
		return "", fmt.Errorf("%d reads missed, and %d got an expired value", t.scene.Misses, t.scene.Expired)
	}
	return fmt.Sprintf("No miss and no expired value for %.0f s, longer than a key lives. "+
		"Keys are reloaded before they expire, about %d to a query.", t.scene.Seconds, t.scene.Rows/max(1, t.scene.Queries)), nil
}

// The list is paused, so that only the held job works on it. Its query waits
// for an advisory lock, after its snapshot has begun.
const heldList = `
	INSERT INTO preheat.lists (name, key_pattern, ttl, paused, query) VALUES ('offers', 'offer:*', '1 hour', true,
		'SELECT id, name, price FROM shop, pg_advisory_xact_lock_shared(1) WHERE id = ANY($1)');
	INSERT INTO preheat.hot_keys (list, id) VALUES ('offers', '7')`

func (t *take) staleJob(ctx context.Context) (string, error) {
	const key, id, oldPrice, newPrice = "offer:7", 7, 120, 80
	if err := errors.Join(t.exec(ctx, heldList), t.app.publish(ctx, key, id, oldPrice)); err != nil {
		return "", err
	}
	gate, err := t.db.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = gate.Rollback(ctx) }()
	if _, err := gate.Exec(ctx, "SELECT pg_advisory_xact_lock(1)"); err != nil {
		return "", err
	}
	finish, err := t.start("warm", "--list", "offers", "--json")
	if err != nil {
		return "", err
	}
	if _, err := await(ctx, "the refresh to read its row", func() (held bool, err error) {
		err = gate.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)").Scan(&held)
		return held, err
	}); err != nil {
		return "", err
	}
	t.view.tell(fmt.Sprintf("A refresh of %s reads the price %d from Postgres, and stalls.", key, oldPrice))
	if err := errors.Join(pause.For(ctx, breath), t.app.publish(ctx, key, id, newPrice)); err != nil {
		return "", err
	}
	t.view.tell(fmt.Sprintf("The application commits the price %d, and writes it to Redis.", newPrice))
	if err := errors.Join(pause.For(ctx, breath), gate.Rollback(ctx)); err != nil {
		return "", err
	}
	t.view.tell(fmt.Sprintf("The refresh wakes up, and tries to write %d.", oldPrice))

	output, err := finish(ctx)
	if err != nil {
		return "", err
	}
	var job struct{ Superseded int }
	cached, err := t.app.get(ctx, key)
	if err := errors.Join(err, json.Unmarshal(output, &job), t.measure(ctx, breath)); err != nil {
		return "", err
	}
	if job.Superseded != 1 || cached.Data.Price != newPrice {
		return "", fmt.Errorf("%d writes were refused, and Redis holds the price %d", job.Superseded, cached.Data.Price)
	}
	return fmt.Sprintf("Refused, as the key had changed meanwhile. Redis still holds %d.", cached.Data.Price), nil
}

func (t *take) failover(ctx context.Context) (string, error) {
	before, err := t.report(ctx)
	if err != nil {
		return "", err
	}
	t.view.tell(fmt.Sprintf("Replica %s holds the list's lock in Redis. It gets kill -9.", before.Runner))
	t.killReplica(before.Runner)
	killedAt, after := time.Now().UnixMilli(), before
	took, err := await(ctx, "another replica to refresh a key", func() (_ bool, err error) {
		after, err = t.report(ctx)
		return after.Runner != before.Runner && after.LastSuccess > killedAt, err
	})
	if err != nil {
		return "", err
	}
	t.scene.WaitSeconds = took.Seconds()
	if err := t.measure(ctx, 2*breath); err != nil {
		return "", err
	}
	if t.scene.Misses > 0 {
		return "", fmt.Errorf("%d reads missed", t.scene.Misses)
	}
	return fmt.Sprintf("Replica %s was refreshing keys %.1f s later. No read missed.", after.Runner, took.Seconds()), nil
}

func (t *take) flush(ctx context.Context) (string, error) {
	t.view.tell("FLUSHALL removes every key, and preheatd's locks with them.")
	if err := t.rdb.FlushAll(ctx).Err(); err != nil {
		return "", err
	}
	// Readers alone never get there: their keys expire before the coldest is read.
	took, err := await(ctx, "every shop to be back", func() (bool, error) {
		cached, err := t.cached(ctx)
		return cached == shops, err
	})
	if err != nil {
		return "", err
	}
	t.scene.WaitSeconds = took.Seconds()
	if err := t.measure(ctx, 2*breath); err != nil {
		return "", err
	}
	return fmt.Sprintf("All %d keys were back after %.1f s, loaded in batches. Meanwhile %d reads missed.",
		shops, took.Seconds(), t.scene.Misses), nil
}
