package bench

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// workload is a table, and the query that loads it.
type workload struct {
	keys   int
	create string // of the table item; %[1]d is the number of rows
	query  string
	ids    string // selects each id as text
}

const (
	loadItems = "SELECT * FROM item WHERE id = ANY($1)"
	itemIDs   = "SELECT id::text FROM item"
	// itemColumns come to about 220 bytes as JSON, with the id.
	itemColumns = `'Item number ' || n AS name, (n %% 40)::int AS type_id, (n %% 9000 / 7.0)::numeric(10, 2) AS price,
		(n * 7919 %% 100000)::int AS sales, n %% 3 = 0 AS open, timestamptz '2026-01-01' + n * interval '1 min' AS updated_at,
		md5(n::text) || ' ' || md5(n || 'a') AS note`
)

func itemsOf(keys int, columns string) workload {
	return workload{keys: keys, query: loadItems, ids: itemIDs, create: `
		CREATE TABLE item AS SELECT n AS id, ` + columns + ` FROM generate_series(1, %[1]d::bigint) n;
		ALTER TABLE item ADD PRIMARY KEY (id)`}
}

func typicalItems(keys int) workload { return itemsOf(keys, itemColumns) }

// itemsOfSize have text that neither repeats nor compresses well.
func itemsOfSize(keys, bytes int) workload {
	return itemsOf(keys, fmt.Sprintf("(SELECT string_agg(md5(n || ':' || part), ' ') FROM generate_series(1, %d) part) AS body", max(1, bytes/33)))
}

// shuffledItems are registered in another order than the table's, as the hottest rows are.
func shuffledItems(keys int) workload {
	w := typicalItems(keys)
	w.ids += " ORDER BY md5(id::text)"
	return w
}

func uuidItems(keys int) workload {
	w := typicalItems(keys)
	w.create = `CREATE TABLE item AS SELECT md5(n::text)::uuid AS id, ` + itemColumns + ` FROM generate_series(1, %[1]d::bigint) n;
		ALTER TABLE item ADD PRIMARY KEY (id)`
	return w
}

func compositeItems(keys int) workload {
	return workload{
		keys: keys, ids: "SELECT tenant || ':' || number FROM item",
		create: `CREATE TABLE item AS SELECT (n / 1000)::int AS tenant, (n %% 1000)::int AS number, ` + itemColumns + ` FROM generate_series(1, %[1]d::bigint) n;
			ALTER TABLE item ADD PRIMARY KEY (tenant, number)`,
		query: `SELECT k AS id, item.* FROM unnest($1::text[]) k
			JOIN item ON tenant = split_part(k, ':', 1)::int AND number = split_part(k, ':', 2)::int`,
	}
}

func joinedItems(keys int) workload {
	w := typicalItems(keys)
	w.create += `; CREATE TABLE kind AS SELECT n AS id, 'Kind ' || n AS name FROM generate_series(0, 39) n; ALTER TABLE kind ADD PRIMARY KEY (id)`
	w.query = "SELECT item.*, kind.name AS kind FROM item JOIN kind ON kind.id = item.type_id WHERE item.id = ANY($1)"
	return w
}

// site is a workload on servers of its own, registered as the list items.
type site struct {
	*rig.Rig
	workload
	idList  []string
	masters []redis.UniversalClient
}

func newSite(b *testing.B, w workload) *site {
	server := rig.Redis(b)
	s := siteOn(b, w, rig.On(b, benchPostgres(b), server.URL(), server.Client()))
	s.masters = append(s.masters, server.Client())
	return s
}

func benchPostgres(b *testing.B) string {
	return rig.Postgres(b, "shared_buffers=2GB", "max_wal_size=8GB", "maintenance_work_mem=512MB").URL()
}

func siteOn(b *testing.B, w workload, r *rig.Rig) *site {
	r.Exec(fmt.Sprintf(w.create, w.keys))
	r.Exec("INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ('items', 'item:*', $1, '10 minutes')", w.query)
	r.Exec("INSERT INTO preheat.hot_keys (list, id) SELECT 'items', id FROM (" + w.ids + ") ids (id)")
	r.Exec("VACUUM (FREEZE, ANALYZE)")
	r.Exec("CHECKPOINT")
	rows, _ := r.DB.Query(b.Context(), w.ids)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(b, err)
	return &site{Rig: r, workload: w, idList: ids}
}

// neverDue lengthens the ttl, so that hardly a key comes due by itself.
func (s *site) neverDue() { s.Exec("UPDATE preheat.lists SET ttl = '1000 hours'") }

// splitInto deals the ids out to that many lists, and returns their names.
func (s *site) splitInto(lists int) (names []string) {
	for n := range lists {
		names = append(names, fmt.Sprint("part", n))
	}
	s.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl)
		SELECT part, part || ':*', query, ttl FROM preheat.lists, unnest($1::text[]) part`, names)
	s.Exec("UPDATE preheat.hot_keys SET list = 'part' || (id::bigint - 1) * $1 / $2", lists, s.keys)
	s.Exec("DELETE FROM preheat.lists WHERE name = 'items'")
	s.Exec("VACUUM ANALYZE")
	return names
}
