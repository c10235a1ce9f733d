package postgres_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestOneBadIDHarmsNoOther(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE FUNCTION raises(id bigint) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
			IF id = 2 THEN RAISE USING ERRCODE = 'ZZ001'; END IF; RETURN true; END $$;
		CREATE FUNCTION falls_off(id bigint) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN IF id <> 2 THEN RETURN true; END IF; END $$`)
	// Not in WHERE, which Postgres may work out for rows that were not asked for.
	computing := func(expression string) string {
		return "SELECT id, CASE WHEN " + expression + " IS NOT NULL THEN name END AS name FROM shop WHERE id = ANY($1)"
	}
	for _, c := range []struct{ query, id, cause string }{
		{rig.ShopQuery, "2; DROP", "malformed id"},
		{"SELECT * FROM shop WHERE id = ANY($1::numeric[])", "two", "invalid input syntax"},
		{computing("(CASE id WHEN 2 THEN '&' ELSE 'a' END || name)::tsquery"), "2", "syntax error in tsquery"},
		{rig.ShopQuery + " UNION ALL SELECT 2, 'twin' WHERE 2 = ANY($1)", "2", "more than one row"},
		{computing("1 / (id - 2)"), "2", "division by zero"},
		{computing("raises(id)"), "2", "ZZ001"},
		{computing("falls_off(id)"), "2", "without RETURN"},
	} {
		for _, size := range []int{2, 250} {
			ids, loader := idsUpTo(size), countedLoader{Loader: f.db.Query(c.query, false)}
			ids[1] = c.id
			for i, row := range f.load(f.sourceOf(&loader, ""), ids...) {
				if i != 1 {
					require.Equal(t, shop(ids[i]), row, c.cause)
					continue
				}
				require.ErrorContains(t, row.Err, c.cause)
				require.Nil(t, row.Data, c.cause)
				require.False(t, isInvalid(row.Err), c.cause)
			}
			require.LessOrEqual(t, loader.loads, 19, "%s: the batch, no ids, a probe, and two for each of 8 halvings", c.cause)
		}
	}
}

func TestOneGoodIDInASmallBatchIsFound(t *testing.T) {
	f := newFixture(t)
	f.Exec("UPDATE shop SET name = '5' WHERE id = 63")
	rows := f.load(f.source("SELECT id, name::int FROM shop WHERE id = ANY($1)"), idsUpTo(63)...)
	require.Equal(t, row(`{"id":63,"name":5}`), rows[62])
}

func TestBatchOfBadIDsIsGivenUp(t *testing.T) {
	f := newFixture(t)
	loader := countedLoader{Loader: f.db.Query("SELECT id, name::int FROM shop WHERE id = ANY($1)", false)}
	for _, row := range f.load(f.sourceOf(&loader, ""), idsUpTo(250)...) {
		require.ErrorContains(t, row.Err, "invalid input syntax")
	}
	require.Equal(t, 18, loader.loads, "the batch, no ids, and 16 probes")
}

func TestTimeoutFailsTheBatchOnce(t *testing.T) {
	f := newFixture(t)
	db := postgres.New(f.DB, f.DB, 1, time.Second)
	loader := countedLoader{Loader: db.Query(rig.ShopQuery+" AND pg_sleep(CASE id WHEN 2 THEN 600 ELSE 0 END) IS NOT NULL", false)}
	source := f.sourceOf(&loader, "")
	err := f.loadError(source, "1", "2")
	require.ErrorIs(t, err, load.ErrTimeout)
	require.False(t, isInvalid(err))
	require.Equal(t, 1, loader.loads)
	require.Equal(t, []load.Row{shop("1")}, f.load(source, "1"))
}

// restartingLoader starts each load over, as one does that outstays the express slot.
type restartingLoader struct {
	load.Loader
	between func()
}

func (r restartingLoader) Load(ctx context.Context, ids []string, sink load.Sink) error {
	first := r.Loader.Load(ctx, ids, sink)
	r.between()
	return errors.Join(first, r.Loader.Load(ctx, ids, sink))
}

func TestLoadThatStartsOverKeepsNothing(t *testing.T) {
	f := newFixture(t)
	f.Exec("INSERT INTO shop VALUES (2, 'twin')")
	loader := restartingLoader{f.db.Query(rig.ShopQuery, false), func() { f.Exec("DELETE FROM shop WHERE id = 1 OR name = 'twin'") }}
	var buffer []byte
	rows, err := f.sourceOf(loader, "").Load(t.Context(), idsUpTo(2), &buffer)
	require.NoError(t, err)
	require.Equal(t, []load.Row{{}, shop("2")}, rows)
	require.Equal(t, rows[1].Data, buffer)
}

func TestSizeLimits(t *testing.T) {
	f := newFixture(t)
	source := f.sourceOf(f.db.Query(`SELECT id, repeat('x', (16 << 20) + (id = 1)::int) AS name
		FROM shop WHERE id = ANY($1) ORDER BY id`, false), "name")
	buffer := []byte("!")
	rows, err := source.Load(t.Context(), idsUpTo(4), &buffer)
	require.NoError(t, err)
	require.Equal(t, load.Row{Err: load.TooLarge(format.MaxValueBytes + 1)}, rows[0])
	require.Equal(t, []int{format.MaxValueBytes, format.MaxValueBytes}, []int{len(rows[1].Data), len(rows[2].Data)})
	require.Equal(t, load.Row{Err: load.ErrPostponed}, rows[3])
	require.Equal(t, 1+2*format.MaxValueBytes, len(buffer))
	require.Equal(t, "!x", string(buffer[:2]))
}
