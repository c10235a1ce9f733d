package history

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"
)

// earlyBy is how soon after its SET an application must commit. It is within the
// shortest wait of any list, which is three quarters of a refresh_ahead of 1 s.
const earlyBy = 500 * time.Millisecond

// setEarly writes the row's next version before it is committed, as code inside a transaction does.
func (t *table) setEarly(ctx context.Context, random *rand.Rand, id int) (version int64, err error) {
	if err := t.rig.DB.QueryRow(ctx, "SELECT version + 1 FROM "+t.list.name+" WHERE id = $1", id).Scan(&version); err != nil {
		return 0, err
	}
	if err := t.onMaster(func() error { return t.set(ctx, random, row{ID: id, Version: version, By: byEarlyApp}) }); err != nil {
		return 0, err
	}
	setAt := time.Now()
	time.Sleep(upTo(random, earlyBy*6/10))
	t.uncommitted.add(t.list.key(id), interval{setAt, time.Now()})
	return version, nil
}

// logLoad is a function for a list's query. Postgres's log then shows when each key's load began.
const logLoad = `CREATE FUNCTION log_load(key text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
	RAISE LOG 'load of % at %;', key, floor(extract(epoch FROM statement_timestamp()) * 1000);
	RETURN true;
END $$`

var loggedLoad = regexp.MustCompile(`load of (\S+) at (\d+);`)

type interval struct{ from, to time.Time }

// uncommitted is when each key held a value that was not yet in Postgres.
type uncommitted struct {
	mu    sync.Mutex
	times map[string][]interval
}

func (u *uncommitted) add(key string, during interval) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.times[key] = append(u.times[key], during)
}

// loads counts those that began at such a time. If all is well, Redis shows no trace of them.
func (u *uncommitted) loads(postgresLog string) (count int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, load := range loggedLoad.FindAllStringSubmatch(postgresLog, -1) {
		at := time.UnixMilli(number(load[2]))
		if slices.ContainsFunc(u.times[load[1]], func(i interval) bool { return at.After(i.from) && at.Before(i.to) }) {
			count++
		}
	}
	return count
}
