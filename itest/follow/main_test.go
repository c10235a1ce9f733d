// Package follow tests the following of commits, through the binary. Every list
// has a ttl of an hour, so no tick can stand in for a hint or a reload.
package follow

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// private is for a test that changes the server, or keeps a transaction open,
// which would hold up the slots of all others.
func private(t *testing.T, settings ...string) (*rig.Rig, *rig.PostgresServer) {
	postgres, redis := rig.Postgres(t, settings...), rig.Redis(t)
	return rig.On(t, postgres.URL(), redis.URL(), redis.Client()), postgres
}

func addList(r *rig.Rig, name, query string, follow []string, ids ...string) {
	r.T.Helper()
	pattern := name
	if strings.Contains(query, "$1") {
		pattern += ":*"
	}
	r.Exec(`WITH list AS (INSERT INTO preheat.lists (name, key_pattern, query, ttl, follow) VALUES ($1, $2, $3, '1 hour', $4))
		INSERT INTO preheat.hot_keys (list, id) SELECT $1, unnest($5::text[])`, name, pattern, query, follow, ids)
}

// start sets following up, and returns a daemon whose lists are followed and at rest.
func start(r *rig.Rig, lists ...string) *rig.Process {
	r.T.Helper()
	r.MustRun("follow", "setup")
	daemon := r.Daemon("a")
	for _, list := range lists {
		awaitRest(r, list)
	}
	return daemon
}

// awaitRest also waits for fills to settle, since that reads their rows again.
func awaitRest(r *rig.Rig, list string) {
	r.T.Helper()
	r.AwaitFollowing(list)
	pattern := value[string](r, "SELECT key_pattern FROM preheat.lists WHERE name = $1", list)
	for _, key := range r.Redis.Keys(r.T.Context(), pattern).Val() {
		awaitSettled(r, key)
	}
}

func awaitSettled(r *rig.Rig, key string) {
	r.T.Helper()
	r.Await(key+" to settle", func() bool { return r.TTL(key) > time.Minute })
}

// byHints fails if the list is reloaded before the function that it returns is called.
func byHints(r *rig.Rig, list string) func() {
	request := r.ReloadRequest(list)
	return func() {
		r.T.Helper()
		require.Equal(r.T, request, r.ReloadRequest(list), "list %s was reloaded", list)
	}
}

// starts counts how often a daemon has begun to follow a list.
func starts(daemon *rig.Process) int { return strings.Count(daemon.Stderr(), "\tfollowing commits") }

func awaitName(r *rig.Rig, key, name string) {
	r.T.Helper()
	r.Await(key+" to be named "+name, func() bool { return r.Envelope(key).Name() == name })
}

func awaitGone(r *rig.Rig, key string) {
	r.T.Helper()
	r.Await(key+" to have no row", func() bool { return string(r.Envelope(key).Data) == "null" })
}

func awaitProblem(r *rig.Rig, list, text string) {
	r.T.Helper()
	r.Await("a problem of "+list+" with "+text, func() bool { return strings.Contains(r.FollowReport().Problems[list], text) })
	require.NotContains(r.T, r.FollowReport().Lists, list)
}

func value[T comparable](r *rig.Rig, sql string, args ...any) (v T) {
	r.T.Helper()
	require.NoError(r.T, r.DB.QueryRow(r.T.Context(), sql, args...).Scan(&v))
	return v
}

// slots names the replication slots of the rig's database.
func slots(r *rig.Rig) string {
	return value[string](r, "SELECT coalesce(string_agg(slot_name, ','), '') FROM pg_replication_slots WHERE database = current_database()")
}
