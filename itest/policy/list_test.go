package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// pace is a list's ttl and refresh_ahead.
type pace struct{ ttl, ahead time.Duration }

var (
	// often leaves half of the ttl between a refresh and its deadline, for a busy machine.
	often = pace{12 * time.Second, 7 * time.Second}
	// rarely is so slow that a key's phase does not come to a scenario's rescue.
	rarely = pace{10 * time.Hour, 2 * time.Hour}
)

// period is the documented time from one load of a key to the next.
func (p pace) period() time.Duration { return p.ttl - p.ahead - min(p.ttl/25, 5*time.Second) }

const (
	day   = 24 * time.Hour
	noTTL = time.Duration(0)
	// poll is slow because a hundred scenarios are polling.
	poll = 100 * time.Millisecond
)

// list is a table of shops, its list and its keys, all of one name. The list's
// query is logged, and passes the gate of that name after its snapshot has begun.
type list struct {
	*rig.Rig
	world            *world
	driver           driver
	format           format
	name, prefix     string
	ids              []int
	pace             pace
	readyForTakeover func()
}

func upTo(n int) (ids []int) {
	for id := range n {
		ids = append(ids, id+1)
	}
	return ids
}

func (l *list) warmed() bool { return l.driver&byAnyWarm != 0 }

// create makes the table, with ids from 1 to rows and every name 'old'.
func (l *list) create(rows int) {
	l.T.Helper()
	l.ids = upTo(rows)
	l.sql("CREATE TABLE @ (id bigint PRIMARY KEY, name text)")
	l.sql("INSERT INTO @ SELECT id, 'old' FROM generate_series(1, $1::int) id", rows)
}

// sql runs a statement, in which @ stands for the table.
func (l *list) sql(statement string, args ...any) {
	l.T.Helper()
	l.Exec(strings.ReplaceAll(statement, "@", l.name), args...)
}

func (l *list) rename(name string) {
	l.T.Helper()
	l.sql("UPDATE @ SET name = $1", name)
}

// register adds the list and its ids. Each of set is an assignment for the list's row.
// A list that is for warm is paused, so that no daemon helps.
func (l *list) register(p pace, set ...string) {
	l.T.Helper()
	if l.driver == byFollow {
		p, set = rarely, append(slices.Clone(set), fmt.Sprintf("follow = '{public.%s.id}'", l.name))
	}
	l.pace = p
	statements := fmt.Sprintf(`
		INSERT INTO preheat.lists (name, key_pattern, format, value_column, ttl, refresh_ahead, paused, query)
		VALUES ('@', '%s*', '%s', nullif('%s', ''), '%d ms', '%d ms', %t,
			$$SELECT id, name FROM @, pg_advisory_xact_lock_shared(hashtext('@')) WHERE id = ANY((SELECT logged('@', $1))::bigint[])$$);
		INSERT INTO preheat.hot_keys (list, id) SELECT '@', id::text FROM generate_series(1, %d) id;`,
		l.prefix, l.format.format, l.format.valueColumn, p.ttl.Milliseconds(), p.ahead.Milliseconds(), l.warmed(), len(l.ids))
	for _, assignment := range set {
		statements += "UPDATE preheat.lists SET " + assignment + " WHERE name = '@';"
	}
	l.sql(statements + "UPDATE preheat.lists SET revision = 0 WHERE name = '@'")
}

// start registers the list, and returns once its driver has seen every key.
func (l *list) start(p pace, set ...string) {
	l.T.Helper()
	l.register(p, set...)
	l.awaitDriver()
}

func (l *list) awaitDriver() {
	l.T.Helper()
	if l.warmed() {
		return
	}
	l.awaitRunner("a")
	switch l.driver {
	case byNewRunner:
		l.readyForTakeover()
		l.world.takeOver()
		l.awaitRunner("b")
	case byFollow:
		l.inTurn(func() { l.MustRun("follow", "setup") })
		l.AwaitFollowing(l.name)
	}
}

func (l *list) inTurn(do func()) {
	l.world.admin.Lock()
	defer l.world.admin.Unlock()
	do()
}

func (l *list) awaitRunner(name string) {
	l.T.Helper()
	l.await("runner "+name+" to see every key", func() bool {
		report := l.ShardReport(l.name, 0)
		return report.Runner == name && report.Keys == len(l.ids) && report.Unchecked == 0
	})
}

// refreshed requires what must hold after one warm, or else within the ttl.
func (l *list) refreshed(what string, holds func() bool) {
	l.T.Helper()
	if l.warmed() {
		l.startWarm().Succeed()
		require.True(l.T, holds(), "after a warm: %s; the keys hold %q", what, l.values(l.ids...))
		return
	}
	l.within(min(l.pace.ttl, rig.Patience/2), what, holds)
}

// changeTo renames every shop, and requires that the keys follow.
func (l *list) changeTo(name string) {
	l.T.Helper()
	l.rename(name)
	l.refreshed("every key holds "+name, func() bool { return l.hold(name, l.ids...) })
}

func (l *list) await(what string, holds func() bool) {
	l.T.Helper()
	l.within(rig.Patience, what, holds)
}

func (l *list) within(limit time.Duration, what string, holds func() bool) {
	l.T.Helper()
	deadline := time.Now().Add(limit)
	for polls := time.Tick(poll); ; <-polls {
		late := time.Now().After(deadline)
		if holds() {
			return
		}
		if late {
			l.T.Fatalf("waited %v for: %s; the first keys hold %q", limit, what, l.values(l.ids[:min(len(l.ids), 6)]...))
		}
	}
}

// repeat calls step at that interval until it is stopped, or the test ends.
func (l *list) repeat(interval time.Duration, step func(context.Context) error) (stop func()) {
	stopping, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(interval); stopping.Err() == nil; <-ticks {
			if !assert.NoError(l.T, step(context.Background())) {
				return
			}
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	l.T.Cleanup(stop)
	return stop
}

func (l *list) key(id int) string { return fmt.Sprint(l.prefix, id) }

// each sends one command for each id, in a pipeline.
func (l *list) each(ctx context.Context, ids []int, command func(id int) []any) ([]*redis.Cmd, error) {
	pipe := l.Redis.Pipeline()
	replies := make([]*redis.Cmd, len(ids))
	for i, id := range ids {
		replies[i] = pipe.Do(ctx, command(id)...)
	}
	_, _ = pipe.Exec(ctx) // each reply has its own error
	for _, reply := range replies {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return nil, err
		}
	}
	return replies, nil
}

func (l *list) ask(command string, ids []int) []*redis.Cmd {
	l.T.Helper()
	replies, err := l.each(l.T.Context(), ids, func(id int) []any { return []any{command, l.key(id)} })
	require.NoError(l.T, err)
	return replies
}

// write stores shops as the application does. Their logical expiry is their TTL, or a day.
func (l *list) write(name string, ttl time.Duration, ids ...int) {
	l.T.Helper()
	_, err := l.each(l.T.Context(), ids, func(id int) []any {
		if ttl == noTTL {
			return []any{"set", l.key(id), l.format.value(id, name, time.Now().Add(day))}
		}
		return []any{"set", l.key(id), l.format.value(id, name, time.Now().Add(ttl)), "px", ttl.Milliseconds()}
	})
	require.NoError(l.T, err)
}

// absent stands for the value of a key that is not there.
const absent = "(absent)"

func (l *list) values(ids ...int) (values []string) {
	l.T.Helper()
	for _, reply := range l.ask("get", ids) {
		value, err := reply.Text()
		if err != nil {
			value = absent
		}
		values = append(values, value)
	}
	return values
}

func (l *list) value(id int) string { return l.values(id)[0] }

// count is how many of the keys hold a shop of that name.
func (l *list) count(name string, ids ...int) (n int) {
	l.T.Helper()
	for _, value := range l.values(ids...) {
		if value == name || strings.Contains(value, `"name":"`+name+`"`) {
			n++
		}
	}
	return n
}

func (l *list) hold(name string, ids ...int) bool { return l.count(name, ids...) == len(ids) }

func (l *list) countAbsent() (n int) {
	l.T.Helper()
	for _, expiry := range l.expiries(l.ids...) {
		if expiry == expiryOfAbsent {
			n++
		}
	}
	return n
}

const (
	expiryOfPersistent = int64(-1)
	expiryOfAbsent     = int64(-2)
)

// expiries returns each key's PEXPIRETIME.
func (l *list) expiries(ids ...int) (expiries []int64) {
	l.T.Helper()
	for _, reply := range l.ask("pexpiretime", ids) {
		expiries = append(expiries, reply.Val().(int64))
	}
	return expiries
}

func (l *list) persistent(ids ...int) bool {
	l.T.Helper()
	return !slices.ContainsFunc(l.expiries(ids...), func(expiry int64) bool { return expiry != expiryOfPersistent })
}

// settled reports whether every key is there, and will outlive a fill. The list must not be refreshed often.
func (l *list) settled() bool {
	l.T.Helper()
	soon := time.Now().Add(time.Minute).UnixMilli()
	return !slices.ContainsFunc(l.expiries(l.ids...), func(expiry int64) bool { return expiry != expiryOfPersistent && expiry < soon })
}

// loadedSince returns the ids that the list's query has been asked for, repeats included.
func (l *list) loadedSince(since time.Time) (ids []int) {
	l.T.Helper()
	for _, load := range l.Loads(since) {
		if load.By == l.name {
			ids = append(ids, load.IDs...)
		}
	}
	return ids
}

func (l *list) gate() *rig.Gate { return l.Gate(l.name) }

func (l *list) awaitLoad(gate *rig.Gate) {
	l.T.Helper()
	l.await("a load", func() bool { return gate.Waiting() > 0 })
}

// duringEachLoad calls do while each of a command's loads is held, until the command ends.
func (l *list) duringEachLoad(command *rig.Process, gate *rig.Gate, do func()) {
	l.T.Helper()
	for deadline := time.Now().Add(2 * rig.Patience); ; gate.Step() {
		l.await("a load, or the command's end", func() bool { return !command.Running() || gate.Waiting() > 0 })
		if !command.Running() {
			gate.Open()
			return
		}
		require.True(l.T, time.Now().Before(deadline), "the command does not stop loading")
		do()
	}
}

func (l *list) startWarm() *rig.Process { return l.Start("warm", "--list", l.name, "--json") }

type summary struct {
	Total, Changed, Unchanged, Filled, Missing, Superseded, Foreign, Failed, Unsettled int
}

func (l *list) summaryOf(stdout string) (s summary) {
	l.T.Helper()
	require.NoError(l.T, json.Unmarshal([]byte(stdout), &s), stdout)
	return s
}

type listStatus struct {
	State          string
	Foreign, Ahead int
}

// awaitStatus polls slowly, since each look starts a process.
func (l *list) awaitStatus(what string, holds func(listStatus) bool) {
	l.T.Helper()
	deadline := time.Now().Add(rig.Patience)
	for polls := time.Tick(2 * time.Second); ; <-polls {
		var status struct{ Lists []listStatus }
		stdout := l.MustRun("status", "--list", l.name, "--json")
		require.NoError(l.T, json.Unmarshal([]byte(stdout), &status))
		require.Len(l.T, status.Lists, 1)
		if holds(status.Lists[0]) {
			return
		}
		require.True(l.T, time.Now().Before(deadline), "waited for: %s\n%s", what, stdout)
	}
}
