package migrations_test

import (
	"context"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/itest/rig"
	"github.com/preheatd/preheatd/migrations"
)

func TestMain(m *testing.M) { rig.Main(m) }

const addShops = `INSERT INTO preheat.lists (name, key_pattern, query, ttl)
	VALUES ('shops', 'shop:*', 'SELECT 1 WHERE 1 = ANY($1)', '10 minutes')`

func emptyDatabase(t *testing.T) *pgxpool.Pool {
	t.Parallel()
	pool, err := pgxpool.New(context.Background(), rig.Database(t))
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func registry(t *testing.T) *pgxpool.Pool {
	pool := emptyDatabase(t)
	_, _, err := migrations.Apply(t.Context(), pool)
	require.NoError(t, err)
	_, err = pool.Exec(t.Context(), addShops)
	require.NoError(t, err)
	return pool
}

func TestApplyIsSafeAtOnceAndAgain(t *testing.T) {
	pool := emptyDatabase(t)
	require.ErrorIs(t, migrations.Check(t.Context(), pool), migrations.ErrNotMigrated)
	var pods errgroup.Group
	froms := make([]int, 4)
	for i := range froms {
		pods.Go(func() (err error) { froms[i], _, err = migrations.Apply(t.Context(), pool); return err })
	}
	require.NoError(t, pods.Wait())
	latest := migrations.Latest()
	require.ElementsMatch(t, []int{0, latest, latest, latest}, froms)
	require.NoError(t, migrations.Check(t.Context(), pool))
}

// Behind a pooler the session outlives the command, and its lock would block every later one.
func TestAFailedApplyLeavesNoLock(t *testing.T) {
	pool := emptyDatabase(t)
	_, err := pool.Exec(t.Context(), "CREATE SCHEMA preheat; CREATE TABLE preheat.runs ()")
	require.NoError(t, err)
	_, _, err = migrations.Apply(t.Context(), pool)
	require.ErrorContains(t, err, "already exists")
	var locks int
	require.NoError(t, pool.QueryRow(t.Context(), `SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
		WHERE locktype = 'advisory' AND datname = current_database()`).Scan(&locks))
	require.Zero(t, locks)
	require.ErrorIs(t, migrations.Check(t.Context(), pool), migrations.ErrNotMigrated)
}

// Postgres compares intervals by a year of 360 days, but gives their length by one of 365.25.
func TestLimitsHoldForTheLengthThatIsRead(t *testing.T) {
	pool := registry(t)
	for assignment, allowed := range map[string]bool{
		"ttl = '10 years', hard_ttl = '100 years'":       true,
		"ttl = '87660 hours', hard_ttl = '876600 hours'": true,
		"ttl = '87661 hours', hard_ttl = NULL":           false,
		"ttl = '1 year', hard_ttl = '540 days'":          false,
	} {
		_, err := pool.Exec(t.Context(), "UPDATE preheat.lists SET "+assignment)
		require.Equal(t, allowed, err == nil, "%s: %v", assignment, err)
	}
}

func TestAFilledFirstSchemaKeepsItsListsAndTheirDefinitions(t *testing.T) {
	pool := emptyDatabase(t)
	exec := func(sql string) {
		_, err := pool.Exec(t.Context(), sql)
		require.NoError(t, err, sql)
	}
	first, err := os.ReadFile("001_registry.sql")
	require.NoError(t, err)
	exec("CREATE SCHEMA preheat; CREATE TABLE preheat.schema_version AS SELECT 1 AS version;" + string(first))
	exec(addShops + `; INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', generate_series(1, 3);
		UPDATE preheat.lists SET value_column = 'name', format = 'hutool', time_zone = 'Asia/Shanghai', hard_ttl = '0'`)
	require.ErrorIs(t, migrations.Check(t.Context(), pool), migrations.ErrNotMigrated)

	from, _, err := migrations.Apply(t.Context(), pool)
	require.NoError(t, err)
	require.Equal(t, 1, from)
	shops := func() hotkeys.List {
		list, err := hotkeys.NewRegistry(pool).List(t.Context(), "shops")
		require.NoError(t, err)
		return list
	}
	require.Equal(t, 3, shops().IDCount)
	require.Empty(t, shops().NoRow)
	require.Equal(t, "1ad7f5c4bba651b583903237", shops().Definition(), "as the first release computes it")

	for _, step := range []struct {
		set, noRow string
		revision   int64
	}{
		{"no_row = 'Absent'", hotkeys.NoRowAbsent, 2},
		{"no_row = 'absent'", hotkeys.NoRowAbsent, 2},
		{"no_row = 'marker', ttl = '1 hour'", hotkeys.NoRowMarker, 3},
		{"no_row = NULL", "", 4},
	} {
		exec("UPDATE preheat.lists SET " + step.set)
		require.Equal(t, step.noRow, shops().NoRow, step.set)
		require.Equal(t, step.revision, shops().Revision, step.set)
	}
}

func TestNewerSchemaIsLeftAlone(t *testing.T) {
	pool := registry(t)
	_, err := pool.Exec(t.Context(), "UPDATE preheat.schema_version SET version = 99")
	require.NoError(t, err)
	_, to, err := migrations.Apply(t.Context(), pool)
	require.NoError(t, err)
	require.Equal(t, 99, to)
	require.NoError(t, migrations.Check(t.Context(), pool))
}

func TestConstraintsNameTheMistake(t *testing.T) {
	pool := registry(t)
	const edit, addID = "UPDATE preheat.lists SET ", "INSERT INTO preheat.hot_keys (list, id) VALUES "
	for sql, constraint := range map[string]string{
		edit + "name = E'a\\nb'":                      "name_has_1_to_200",
		edit + "key_pattern = '*:*'":                  "at_most_one_star",
		edit + "query = 'SELECT 1'":                   "takes_the_ids",
		edit + "key_pattern = 'one', shards = 2":      "single_key",
		edit + "ttl = '0'":                            "ttl_is_1_second",
		edit + "refresh_ahead = '10 minutes'":         "below_ttl",
		edit + "hard_ttl = '14 minutes'":              "one_and_a_half",
		edit + "format = 'RAW', hard_ttl = '1 hour'":  "raw_format_has_no_hard_ttl",
		edit + "format = ' Raw ', no_row = 'MARKER'":  "raw_format_has_no_marker",
		edit + "no_row = ''":                          "no_row_is_marker_or_absent",
		edit + "format = 'json'":                      "known_name_or_a_template",
		edit + "max_keys_per_second = 0":              "is_positive",
		edit + "follow = '{public.shop.id, shop.id}'": "schema_dot_table_dot_column",
		edit + "follow = '{public.shop.id, NULL}'":    "schema_dot_table_dot_column",
		addID + "('shop', '1')":                       "ids_belong_to_a_list",
		addID + "('shops', '')":                       "id_has_1_to_512_bytes",
		addID + "('shops', repeat('x', 513))":         "id_has_1_to_512_bytes",
		`INSERT INTO preheat.lists (name, key_pattern, query, ttl)
		 SELECT n, n, 'SELECT 1', '1 min' FROM generate_series(1, 10000) n`: "10,000 lists",
	} {
		_, err := pool.Exec(t.Context(), sql)
		require.ErrorContains(t, err, constraint, sql)
	}
	for _, named := range format.Names() {
		_, err := pool.Exec(t.Context(), edit+"format = $1", named.Name)
		require.NoError(t, err)
	}
}

func TestIDCountsAndRevisionsFollowEveryStatement(t *testing.T) {
	pool := registry(t)
	seen := map[string]bool{}
	const add = "INSERT INTO preheat.hot_keys (list, id) SELECT name, generate_series(1, 5) FROM preheat.lists ON CONFLICT DO NOTHING"
	for _, step := range []struct {
		sql     string
		ids     int
		changes bool
	}{
		{add, 5, true},
		{add, 5, false},
		{"DELETE FROM preheat.hot_keys WHERE id < '3'", 3, true},
		{"UPDATE preheat.hot_keys SET id = '9' WHERE id = '3'", 3, true},
		{"UPDATE preheat.lists SET name = 'stores'", 3, true},
		{"TRUNCATE preheat.hot_keys", 0, true},
		{add, 5, true},
		{"DELETE FROM preheat.lists", 0, true},
		{addShops + ";" + add, 5, true},
		{"TRUNCATE preheat.lists CASCADE", 0, false},
	} {
		_, err := pool.Exec(t.Context(), step.sql)
		require.NoError(t, err, step.sql)
		var counted, listed, stored int
		var revision string
		require.NoError(t, pool.QueryRow(t.Context(), `
			SELECT coalesce(sum(ids), 0), coalesce(max(revision::text), ''), (SELECT count(*) FROM preheat.hot_keys),
			       (SELECT count(*) FROM preheat.hot_keys JOIN preheat.lists ON name = list)
			FROM preheat.id_sets`).Scan(&counted, &revision, &stored, &listed))
		require.Equal(t, []int{step.ids, step.ids, step.ids}, []int{counted, stored, listed}, step.sql)
		require.Equal(t, step.changes, !seen[revision], step.sql)
		seen[revision] = true
	}
}
