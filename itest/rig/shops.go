package rig

import (
	"fmt"
	"slices"
	"time"
)

// NeverDue is a ttl under which no key comes due during a test.
const NeverDue = 10_000 * time.Hour

// ShopQuery is the query of the list that [Rig.Shops] registers.
const ShopQuery = "SELECT id, name FROM shop WHERE id = ANY($1)"

// Shops creates the table shop (id, name), with ids from 1 to rows and every
// name 'old', and registers them all as the list shops, with the keys shop:*.
// Each of set is an assignment for that list's row, such as "format = 'raw'".
func (r *Rig) Shops(rows int, ttl time.Duration, set ...string) {
	r.T.Helper()
	sql := fmt.Sprintf(`
		CREATE TABLE shop (id bigint PRIMARY KEY, name text);
		INSERT INTO shop SELECT id, 'old' FROM generate_series(1, %d) id;
		ANALYZE shop;
		INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ('shops', 'shop:*', '%s', make_interval(secs => %f));
		INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', id::text FROM shop ORDER BY shop.id;`, rows, ShopQuery, ttl.Seconds())
	for _, assignment := range set {
		sql += "UPDATE preheat.lists SET " + assignment + " WHERE name = 'shops';"
	}
	r.Exec(sql + "UPDATE preheat.lists SET revision = 0 WHERE name = 'shops'")
}

// ShopKeys returns the keys shop:1 to shop:n.
func ShopKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("shop:", i+1)
	}
	return keys
}

// Rename gives every shop a new name, in the database alone.
func (r *Rig) Rename(name string) {
	r.T.Helper()
	r.Exec("UPDATE shop SET name = $1", name)
}

// AppEnvelope is a shop's value as an application would write it.
func AppEnvelope(id int, name string, expiry time.Time) string {
	return fmt.Sprintf(`{"version":"app-%d","expireTime":%d,"data":{"id":%d,"name":%q}}`, time.Now().UnixNano(), expiry.UnixMilli(), id, name)
}

// SetShops writes shop:1 to shop:n as an application would, far from due.
func (r *Rig) SetShops(n int, name string) {
	r.T.Helper()
	for i, key := range ShopKeys(n) {
		r.Set(key, AppEnvelope(i+1, name, time.Now().Add(NeverDue)), 0)
	}
}

// AllNamed reports whether each key holds a shop of that name.
func (r *Rig) AllNamed(keys []string, name string) bool {
	return !slices.ContainsFunc(r.Envelopes(keys...), func(e Envelope) bool { return e.Name() != name })
}

// AwaitShops waits until shop:1 to shop:n all hold that name.
func (r *Rig) AwaitShops(n int, name string) {
	r.T.Helper()
	r.Await(fmt.Sprintf("%d shops named %s", n, name), func() bool { return r.AllNamed(ShopKeys(n), name) })
}

// AwaitSettled waits until shop:1 to shop:n are present and no longer
// provisional. The list's hard TTL must be over a minute.
func (r *Rig) AwaitSettled(n int) {
	r.T.Helper()
	keys := ShopKeys(n)
	r.Await("the fills to settle", func() bool {
		for len(keys) > 0 && r.TTL(keys[0]) > time.Minute {
			keys = keys[1:]
		}
		return len(keys) == 0
	})
}
