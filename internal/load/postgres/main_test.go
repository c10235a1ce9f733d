package postgres_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// fixture is a database of the test's own, with shops 1 to 300.
type fixture struct {
	*rig.Rig
	db *postgres.DB
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	url := rig.Database(t)
	pool, err := pgxpool.New(t.Context(), url+"&pool_max_conns=8")
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	f := fixture{Rig: &rig.Rig{T: t, PostgresURL: url, DB: pool}, db: postgres.New(pool, pool, 2, time.Minute)}
	f.Exec("CREATE TABLE shop AS SELECT id::bigint, 'old' AS name FROM generate_series(1, 300) id")
	return f
}

func (f fixture) sourceOf(loader load.Loader, valueColumn string) *load.Source {
	raw, err := format.Parse("raw", "")
	require.NoError(f.T, err)
	return load.NewSource(loader, raw, valueColumn)
}

func (f fixture) source(sql string) *load.Source { return f.sourceOf(f.db.Query(sql, false), "") }

func (f fixture) load(source *load.Source, ids ...string) []load.Row {
	f.T.Helper()
	rows, err := source.Load(f.T.Context(), ids, new([]byte))
	require.NoError(f.T, err)
	require.Len(f.T, rows, len(ids))
	return rows
}

// loadError is the error of a load that must fail as a whole.
func (f fixture) loadError(source *load.Source, ids ...string) error {
	f.T.Helper()
	_, err := source.Load(f.T.Context(), ids, new([]byte))
	require.Error(f.T, err)
	return err
}

func isInvalid(err error) bool {
	_, invalid := errors.AsType[*load.InvalidError](err)
	return invalid
}

func row(data string) load.Row { return load.Row{Data: []byte(data)} }

func shop(id string) load.Row { return row(`{"id":` + id + `,"name":"old"}`) }

func idsUpTo(n int) (ids []string) {
	for i := range n {
		ids = append(ids, strconv.Itoa(i+1))
	}
	return ids
}

// countedLoader counts the loads that it passes on.
type countedLoader struct {
	load.Loader
	loads int
}

func (c *countedLoader) Load(ctx context.Context, ids []string, sink load.Sink) error {
	c.loads++
	return c.Loader.Load(ctx, ids, sink)
}
