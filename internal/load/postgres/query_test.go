package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestSQLAsPeoplePasteIt(t *testing.T) {
	f := newFixture(t)
	for _, query := range []string{
		rig.ShopQuery + ";",
		"-- hot shops; by id\r\n" + rig.ShopQuery + " ; -- that's all; really\r\n",
		"/* a; b */ select * from shop where id = any($1) and name <> ';--' -- no newline",
		rig.ShopQuery + ";; /* ; */ ;",
		"WITH hot AS (SELECT * FROM shop WHERE id = ANY($1::int[])) SELECT * FROM hot ORDER BY name;",
		"SELECT s.* FROM unnest($1::text[]) k JOIN shop s ON s.id = k::bigint",
	} {
		require.Equal(t, []load.Row{shop("1")}, f.load(f.source(query), "1"), query)
	}
}

func TestBadSQLIsInvalidAndWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE FUNCTION hit() RETURNS int LANGUAGE sql AS $$UPDATE shop SET name = 'hit' RETURNING 1$$")
	for _, c := range [][2]string{
		{"SELECT id FROM shopp WHERE id = ANY($1)", `"shopp" does not exist`},
		{"SELECT id, 1 / 0 AS name FROM shop WHERE id = ANY($1)", "division by zero"},
		{"SELECT id, 'x'::int FROM shop WHERE id = ANY($1)", "invalid input syntax"},
		{"UPDATE shop SET name = 'hit' WHERE id = ANY($1) RETURNING id", "cannot write"},
		{"WITH gone AS (DELETE FROM shop WHERE id = ANY($1) RETURNING id) SELECT * FROM gone", "cannot write"},
		{"SELECT id, hit() FROM shop WHERE id = ANY($1)", "read-only transaction"},
		{rig.ShopQuery + "; DELETE FROM shop", "multiple commands"},
		{"SELECT id FROM shop WHERE id = $1", "ANY($1)"},
		{"SELECT id FROM shop", "one parameter"},
	} {
		err := f.loadError(f.source(c[0]), "1", "2")
		require.ErrorContains(t, err, c[1])
		require.True(t, isInvalid(err), c[0])
	}
	require.Equal(t, 300, rig.Value[int](t, f.PostgresURL, "SELECT count(*) FROM shop WHERE name = 'old'"))
}

func TestQueryThatResetsReadOnlyIsRolledBack(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE FUNCTION sneak() RETURNS int LANGUAGE plpgsql AS $$
		BEGIN RESET transaction_read_only; UPDATE shop SET name = 'hit'; RETURN 1; END $$`)
	source := f.source("SELECT id, sneak() FROM shop WHERE id = ANY($1)")
	require.NoError(t, source.Check(t.Context()))
	_, _ = source.Load(t.Context(), []string{"1"}, new([]byte)) // newer servers refuse the reset, older ones allow it
	require.Zero(t, rig.Value[int](t, f.PostgresURL, "SELECT count(*) FROM shop WHERE name = 'hit'"))
}

func TestCheckAndExplainRunNothing(t *testing.T) {
	f := newFixture(t)
	query := f.db.Query("SELECT id, name::int FROM shop WHERE id = ANY($1)", false)
	require.NoError(t, f.sourceOf(query, "").Check(t.Context()))
	explained, err := query.Explain(t.Context(), []string{"1"})
	require.NoError(t, err)
	require.Contains(t, string(explained), `"Relation Name": "shop"`)
}
