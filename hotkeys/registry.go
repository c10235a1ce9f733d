package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrNoSuchList means that preheat.lists has no list of that name.
var ErrNoSuchList = errors.New("no such list in preheat.lists")

// Registry reads and edits the preheat schema.
type Registry struct {
	pool      *pgxpool.Pool
	largeRead sync.Mutex
}

// NewRegistry returns the registry in pool's database.
func NewRegistry(pool *pgxpool.Pool) *Registry { return &Registry{pool: pool} }

// Lists returns every list, by name.
func (r *Registry) Lists(ctx context.Context) ([]List, error) {
	rows, _ := r.pool.Query(ctx, selectLists+`ORDER BY name COLLATE "C"`)
	lists, err := pgx.CollectRows(rows, pgx.RowToStructByName[List])
	return lists, failed("read preheat.lists", err)
}

// List returns one list, or ErrNoSuchList.
func (r *Registry) List(ctx context.Context, name string) (List, error) {
	rows, _ := r.pool.Query(ctx, selectLists+"WHERE name = $1", name)
	list, err := pgx.CollectOneRow(rows, pgx.RowToStructByName[List])
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrNoSuchList
	}
	return list, listError(name, err)
}

// visitIDs passes on the ids of a query on hot_keys. The bytes are valid only during the call.
func visitIDs(rows pgx.Rows, visit func(id []byte) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows.RawValues()[0]); err != nil {
			return err
		}
	}
	return failed("read preheat.hot_keys", rows.Err())
}

const (
	// manyIDs is a list that takes long enough to read for it to matter.
	manyIDs     = 50_000
	readTimeout = 30 * time.Second
)

// readIDs visits the list's ids in hot_keys, first inserted first. One large read runs at a
// time, so that lists do not take every connection, and it gives up on a connection that has died.
func (r *Registry) readIDs(ctx context.Context, list List, visit func([]byte) error) error {
	if list.IDCount >= manyIDs {
		r.largeRead.Lock()
		defer r.largeRead.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout+time.Duration(list.IDCount)*10*time.Microsecond)
	defer cancel()
	rows, _ := r.pool.Query(ctx, "SELECT id FROM preheat.hot_keys WHERE list = $1 ORDER BY position", list.Name)
	return visitIDs(rows, visit)
}

// SomeIDs returns up to limit of the list's ids in hot_keys, quickly however many
// it has. They are spread over the list, as far as gaps in its positions allow.
func (r *Registry) SomeIDs(ctx context.Context, list string, limit int) ([]string, error) {
	rows, _ := r.pool.Query(ctx, `
		WITH ids AS NOT MATERIALIZED (SELECT id, position FROM preheat.hot_keys WHERE list = $1),
		     span AS (SELECT min(position) AS low, max(position) AS high FROM ids)
		SELECT id FROM (
			SELECT (SELECT id FROM ids WHERE position >= low + (high - low) * n / $2 ORDER BY position LIMIT 1), 1 AS choice
			FROM span, generate_series(0, $2::int - 1) n WHERE low IS NOT NULL
			UNION ALL (SELECT id, 2 FROM ids ORDER BY position LIMIT $2)
		) candidates GROUP BY id ORDER BY min(choice), id LIMIT $2`, list, limit)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return ids, failed("read preheat.hot_keys", err)
}

// failed names the step that gave an error, if there is one.
func failed(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}
