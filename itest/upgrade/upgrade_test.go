package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
	"github.com/preheatd/preheatd/migrations"
)

// Each list has the ids 1 to 20, and keys that begin with its name. Those up to
// lasting always have a row, one of the next two has, and the rest never do.
const (
	ids     = 20
	lasting = 16
)

var (
	// The old daemon keeps its even share of the lists, and hands the others to the new one.
	kept   = []string{"envelope", "raw", "keyv", "template", "followed-hutool"}
	handed = []string{"hutool", "raw-row", "cachified", "followed-envelope"}
	lists  = slices.Concat(kept, handed)
	// followed have a ttl of a year, so only a commit or a reload rewrites their keys.
	followed = []string{"followed-hutool", "followed-envelope"}
)

const query = "SELECT id, name, opened_at FROM shop WHERE id = ANY($1)"

const listsFile = `lists:
  - {name: keyv, key_pattern: "keyv:*", query: "@", ttl: 30s, refresh_ahead: 25s, format: keyv}
  - {name: cachified, key_pattern: "cachified:*", query: "@", ttl: 30s, refresh_ahead: 25s, format: cachified, hard_ttl: 2h}
  - {name: raw-row, key_pattern: "raw-row:*", query: "@", ttl: 30s, refresh_ahead: 25s, format: raw, max_keys_per_second: 1000}
  - name: template
    key_pattern: template:*
    query: "@"
    ttl: 30s
    refresh_ahead: 25s
    format: '{"shop":"$data camel","until":"$expiry local","rev":"$version number"}'
    time_zone: Asia/Shanghai
  - {name: followed-hutool, key_pattern: "followed-hutool:*", query: "@", ttl: 365d, format: hutool, follow: [public.shop.id]}
`

// version is one of the two binaries, on the test's servers.
type version struct {
	*rig.Rig
	name, binary string
}

func (v version) start(args ...string) *rig.Process {
	v.T.Helper()
	command := v.Command(args...)
	command.Path = v.binary
	return v.Launch(command)
}

func (v version) run(args ...string) string {
	v.T.Helper()
	return v.start(args...).Succeed()
}

func (v version) runJSON(result any, args ...string) {
	v.T.Helper()
	require.NoError(v.T, json.Unmarshal([]byte(v.run(append(args, "--json")...)), result))
}

func (v version) daemon() *rig.Process {
	v.T.Helper()
	daemon := v.start("run", "--name", v.name, "--tick", rig.Tick.String(), "--listen", "127.0.0.1:0")
	daemon.AwaitLog("started")
	return daemon
}

func TestRolloutFromTheLastRelease(t *testing.T) {
	r := emptyRig(t)
	old, current := version{r, "old", buildRelease(t)}, version{r, "new", rig.Binary(t)}
	defer func(began time.Time) { t.Logf("the rollout took %v", time.Since(began)) }(time.Now())

	old.run("migrate")
	registerLists(old)
	oldDaemon := old.daemon()
	awaitRunner(old)
	awaitName(r, "first")
	requireHealthy(old)
	stopWatching := watchForLostKeys(r)
	oldYAML, oldRegistry := old.run("lists", "show"), registry(r)

	var migrated struct{ From, To int }
	current.runJSON(&migrated, "migrate")
	require.Equal(t, 1, migrated.From)
	require.Equal(t, migrations.Latest(), migrated.To)
	requireRegistryKept(r, oldRegistry)
	requireApplies(current, oldYAML)
	// A pod of the last release may still start, and run its own migrate.
	old.run("migrate")
	require.Equal(t, oldYAML, old.run("lists", "show"))
	changeRows(r, "migrated")

	// A lock stays with its holder, so the old daemon has to be made to let some go.
	r.Exec("UPDATE preheat.lists SET paused = true WHERE name = ANY($1)", handed)
	r.Await("the old daemon to let go", func() bool {
		return !slices.ContainsFunc(handed, func(list string) bool { return r.LockHolder(list, 0) != "" })
	})
	newDaemon := current.daemon()
	r.Await("the new daemon to be ready", func() bool {
		status, _ := newDaemon.Get("/readyz")
		return status == http.StatusOK
	})
	r.Exec("UPDATE preheat.lists SET paused = false")

	changeRows(r, "together")
	require.ElementsMatch(t, []string{old.name, current.name}, requireHealthy(current))
	requireNoDrift(current)
	requireNoDrift(old)
	requireHealthy(old)
	requireNoReloads(r)

	require.True(t, oldDaemon.Running())
	require.NoError(t, oldDaemon.Signal(syscall.SIGTERM))
	oldDaemon.Succeed()
	awaitRunner(current)
	changeRows(r, "alone")
	require.Equal(t, []string{current.name}, requireHealthy(current))
	requireNoDrift(current)
	requireNoReloads(r)
	requireRegistryKept(r, oldRegistry)
	requireApplies(current, oldYAML)

	stopWatching()
	require.True(t, newDaemon.Running())
}

// emptyRig is a rig whose database has not been migrated.
func emptyRig(t *testing.T) *rig.Rig {
	database, redis := rig.Database(t), rig.Redis(t)
	pool, err := pgxpool.New(context.Background(), database)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return &rig.Rig{T: t, PostgresURL: database, RedisURL: redis.URL(), DB: pool, Redis: redis.Client()}
}

func registerLists(v version) {
	v.Exec(fmt.Sprintf(`CREATE TABLE shop (id bigint PRIMARY KEY, name text, opened_at timestamptz DEFAULT '2020-01-02 03:04:05.678+00');
		INSERT INTO shop SELECT id, 'first' FROM generate_series(1, %d) id`, lasting+1))
	add := func(name string, flags ...string) {
		v.run(append([]string{"lists", "add", name, "--key-pattern", name + ":*", "--query", query}, flags...)...)
	}
	add("envelope", "--ttl", "30s", "--refresh-ahead", "25s")
	add("raw", "--ttl", "30s", "--refresh-ahead", "25s", "--format", "raw", "--value-column", "name")
	add("hutool", "--ttl", "30s", "--refresh-ahead", "25s", "--format", "hutool")
	add("followed-envelope", "--ttl", "365d", "--follow", "public.shop.id")
	v.run("lists", "apply", "-f", file(v.T, strings.ReplaceAll(listsFile, "@", query)))
	var idLines strings.Builder
	for id := range ids {
		fmt.Fprintln(&idLines, id+1)
	}
	idsFile := file(v.T, idLines.String())
	for _, list := range lists {
		v.run("keys", "add", "--list", list, "--ids-file", idsFile)
	}
	v.run("follow", "setup")
}

func file(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// keys returns the keys of those lists for the ids from 1 to last.
func keys(lists []string, last int) (keys []string) {
	for _, list := range lists {
		for id := range last {
			keys = append(keys, fmt.Sprint(list, ":", id+1))
		}
	}
	return keys
}

func values(r *rig.Rig, keys []string) []any {
	values, err := r.Redis.MGet(r.T.Context(), keys...).Result()
	require.NoError(r.T, err)
	return values
}

func awaitRunner(v version) {
	v.T.Helper()
	v.Await("the "+v.name+" daemon to run the lists", func() bool {
		return !slices.ContainsFunc(lists, func(list string) bool { return v.LockHolder(list, 0) != v.name })
	})
}

// changeRows renames every shop, deletes one and inserts another, and waits for every key to show that.
func changeRows(r *rig.Rig, name string) {
	r.T.Helper()
	r.Exec("UPDATE shop SET name = $1, id = CASE id WHEN $2 THEN id + 1 WHEN $2 + 1 THEN id - 1 ELSE id END", name, lasting+1)
	awaitName(r, name)
}

// awaitName waits until the keys of all rows hold that name, and no other key holds a shop.
func awaitName(r *rig.Rig, name string) {
	r.T.Helper()
	last := rig.Value[int](r.T, r.PostgresURL, "SELECT max(id) FROM shop")
	all := keys(lists, ids)
	require.EventuallyWithT(r.T, func(t *assert.CollectT) {
		stored, err := r.Redis.MGet(r.T.Context(), all...).Result()
		require.NoError(t, err)
		for i, value := range stored {
			text, _ := value.(string)
			if id := i%ids + 1; id <= lasting || id == last {
				require.Contains(t, text, name, all[i])
			} else {
				require.True(t, text == "" || strings.HasPrefix(text, "{") && !strings.Contains(text, `"name"`), "%s has no row, and holds %s", all[i], text)
			}
		}
	}, rig.Patience, 100*time.Millisecond)
}

// watchForLostKeys fails the test if a key whose row lasts is ever absent, or a runner ever reports a foreign one.
func watchForLostKeys(r *rig.Rig) (stop func()) {
	stopping, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		watched := keys(lists, lasting)
		for polls := time.Tick(50 * time.Millisecond); stopping.Err() == nil; <-polls {
			present, err := r.Redis.Exists(context.Background(), watched...).Result()
			ok := assert.NoError(r.T, err) && assert.EqualValues(r.T, len(watched), present, "keys were lost")
			for _, list := range lists {
				ok = ok && assert.Zero(r.T, r.ShardReport(list, 0).Foreign, "%s has foreign keys", list)
			}
			if !ok {
				return
			}
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	r.T.Cleanup(stop)
	return stop
}

// requireHealthy waits for status to call every list healthy, and returns their runners.
func requireHealthy(v version) (runners []string) {
	v.T.Helper()
	for deadline, polls := time.Now().Add(rig.Patience), time.Tick(500*time.Millisecond); ; <-polls {
		var status struct {
			Lists []struct {
				Name, State            string
				Runners                []string
				Keys, Foreign, Failing int
			}
		}
		v.runJSON(&status, "status")
		require.Len(v.T, status.Lists, len(lists))
		healthy := true
		runners = nil
		for _, list := range status.Lists {
			require.Zero(v.T, list.Foreign+list.Failing, "%+v", list)
			healthy = healthy && list.State == "healthy" && list.Keys == ids
			runners = append(runners, list.Runners...)
		}
		if healthy {
			return slices.Compact(slices.Sorted(slices.Values(runners)))
		}
		require.True(v.T, time.Now().Before(deadline), "the %s status: %+v", v.name, status)
	}
}

func requireNoDrift(v version) {
	v.T.Helper()
	for _, list := range lists {
		var result struct{ Matches int }
		v.runJSON(&result, "verify", "--list", list)
		require.Equal(v.T, ids, result.Matches, "the %s verify of %s", v.name, list)
	}
}

// requireNoReloads waits for a stretch in which no reload is asked for, and no key is rewritten that is not due.
func requireNoReloads(r *rig.Rig) {
	r.T.Helper()
	const quiet = 10 * rig.Tick
	var last string
	var since time.Time
	rig.Eventually(r.T, 5*quiet, "the reloads to end", func() bool {
		state := fmt.Sprint(values(r, keys(followed, lasting)))
		for _, list := range lists {
			state += r.ReloadRequest(list) + ","
		}
		if state != last {
			last, since = state, time.Now()
		}
		return time.Since(since) >= quiet
	})
}

// registry returns the lists, each with its ids in order, as JSON.
func registry(r *rig.Rig) string {
	return rig.Value[string](r.T, r.PostgresURL, `SELECT jsonb_object_agg(name, to_jsonb(l) ||
		jsonb_build_object('ids', (SELECT string_agg(id, ',' ORDER BY position) FROM preheat.hot_keys WHERE list = name)))::text FROM preheat.lists l`)
}

// requireRegistryKept allows new columns, and no other difference.
func requireRegistryKept(r *rig.Rig, earlier string) {
	r.T.Helper()
	var before, after map[string]map[string]json.RawMessage
	require.NoError(r.T, json.Unmarshal([]byte(earlier), &before))
	require.NoError(r.T, json.Unmarshal([]byte(registry(r)), &after))
	require.Len(r.T, after, len(lists))
	for list, columns := range before {
		for column, value := range columns {
			require.Equal(r.T, string(value), string(after[list][column]), "%s of %s", column, list)
		}
	}
}

func requireApplies(v version, yaml string) {
	v.T.Helper()
	var result struct {
		Changes   []json.RawMessage
		Unchanged int
	}
	v.runJSON(&result, "lists", "apply", "--prune", "-f", file(v.T, yaml))
	require.Empty(v.T, result.Changes)
	require.Equal(v.T, len(lists), result.Unchanged)
}
