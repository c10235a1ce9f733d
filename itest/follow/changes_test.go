package follow

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestEveryKindOfChangeArrives(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(5, time.Hour, rig.FollowedShops)
	r.Exec(`INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', '6'), ('shops', '7'), ('shops', '007'), ('shops', 'malformed');
		CREATE TABLE shop_tag (shop_id int, tag text, PRIMARY KEY (shop_id, tag))`)
	addList(r, "tags", `SELECT id, concat(name, (SELECT string_agg(tag, '' ORDER BY tag) FROM shop_tag WHERE shop_id = id)) AS name
		FROM shop WHERE id = ANY($1)`, []string{"public.shop.id", "Public.Shop_Tag.shop_id"}, "4", "5")
	addList(r, "total", "SELECT count(*)::text AS name FROM shop", []string{"public.shop.name"})
	start(r, "shops", "tags", "total")
	checks := []func(){byHints(r, "shops"), byHints(r, "tags"), byHints(r, "total")}

	r.Exec("UPDATE shop SET name = 'updated' WHERE id = 1")
	awaitName(r, "shop:1", "updated")
	r.Exec("INSERT INTO shop VALUES (7, 'inserted')")
	awaitName(r, "shop:7", "inserted")
	awaitName(r, "shop:007", "inserted")
	awaitName(r, "total", "6")
	r.Exec("DELETE FROM shop WHERE id = 2")
	awaitGone(r, "shop:2")
	awaitName(r, "total", "5")
	r.Exec("UPDATE shop SET id = 6 WHERE id = 3")
	awaitGone(r, "shop:3")
	awaitName(r, "shop:6", "old")

	r.Exec("INSERT INTO shop_tag VALUES (4, '+a'), (4, '+b')")
	awaitName(r, "tags:4", "old+a+b")
	r.Exec("UPDATE shop_tag SET shop_id = 5 WHERE tag = '+b'")
	awaitName(r, "tags:4", "old+a")
	awaitName(r, "tags:5", "old+b")
	r.Exec("DELETE FROM shop_tag WHERE shop_id = 4")
	awaitName(r, "tags:4", "old")
	for _, check := range checks {
		check()
	}

	r.Exec("TRUNCATE shop_tag")
	awaitName(r, "tags:5", "old")
	checks[0]()
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Exec(`CREATE TABLE item (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
		CREATE TABLE item_0 PARTITION OF item FOR VALUES FROM (0) TO (10);
		CREATE TABLE item_1 (name text, id int NOT NULL); -- its columns are in another order
		ALTER TABLE item ATTACH PARTITION item_1 FOR VALUES FROM (10) TO (20);
		INSERT INTO item VALUES (1, 'old'), (2, 'old'), (11, 'old')`)
	addList(r, "item", "SELECT id, name FROM item WHERE id = ANY($1)", []string{"public.item.id"}, "1", "2", "11", "12", "21")
	start(r, "item")

	check := byHints(r, "item")
	r.Exec("UPDATE item SET name = 'new' WHERE id = 11")
	awaitName(r, "item:11", "new")
	r.Exec("UPDATE item SET id = 12, name = 'moved' WHERE id = 2")
	awaitGone(r, "item:2")
	awaitName(r, "item:12", "moved")
	check()

	r.Exec("TRUNCATE item_0")
	awaitGone(r, "item:1")
	r.Exec("CREATE TABLE item_2 PARTITION OF item FOR VALUES FROM (20) TO (30); INSERT INTO item VALUES (21, 'at once')")
	awaitName(r, "item:21", "at once")
	r.Exec("ALTER TABLE item DETACH PARTITION item_1")
	awaitGone(r, "item:11")

	r.Exec("ALTER TABLE item_2 REPLICA IDENTITY NOTHING")
	awaitProblem(r, "item", "public.item_2 has no usable replica identity")
}

func TestBurstsCoalesceAndTheNewerRowWins(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, rig.FollowedShops, rig.GatedShops)
	r.Exec("CREATE TABLE marker (name text PRIMARY KEY); INSERT INTO marker VALUES ('')")
	addList(r, "marker", "SELECT name FROM marker", []string{"public.marker.name"})
	start(r, "shops", "marker")
	defer byHints(r, "shops")()
	gate := r.Gate("preheatd")

	// The marker shows that the commits before it have been read.
	r.Exec("INSERT INTO shop SELECT generate_series(10, 500), 'unregistered'")
	r.Exec("UPDATE marker SET name = 'first'")
	awaitName(r, "marker", "first")
	require.Zero(t, gate.Waiting(), "unregistered ids were loaded")

	r.Exec("UPDATE shop SET name = 'held' WHERE id = 1")
	gate.Await()
	for i := range 100 {
		r.Exec("UPDATE shop SET name = $1 WHERE id = 1", fmt.Sprint("burst ", i))
	}
	r.Exec("UPDATE marker SET name = 'second'")
	awaitName(r, "marker", "second")
	require.Equal(t, 1, gate.Waiting())
	gate.Step()
	awaitName(r, "shop:1", "held")
	gate.Await()
	gate.Step()
	awaitName(r, "shop:1", "burst 99")
	r.Exec("UPDATE marker SET name = 'third'")
	awaitName(r, "marker", "third")
	require.Zero(t, gate.Waiting(), "a hundred commits took more than one load")
}

func TestASwapLostToAnOlderValueIsRetried(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, rig.FollowedShops, rig.GatedShops)
	start(r, "shops")
	defer byHints(r, "shops")()
	gate := r.Gate("preheatd")
	r.Exec("UPDATE shop SET name = 'new'")
	gate.Await()
	r.Set("shop:1", rig.AppEnvelope(1, "read before the commit", time.Now().Add(time.Hour)), 2*time.Hour)
	gate.Open()
	awaitName(r, "shop:1", "new")
}

func TestDeleteThenCommitTenSecondsLater(t *testing.T) {
	t.Parallel()
	r, _ := private(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	start(r, "shops")
	defer byHints(r, "shops")()

	tx, commitAt := r.Begin("UPDATE shop SET name = 'new'"), time.After(10*time.Second)
	r.Del("shop:1")
	awaitSettled(r, "shop:1")
	<-commitAt
	require.Equal(t, "old", r.Envelope("shop:1").Name())
	require.NoError(t, tx.Commit(t.Context()))
	awaitName(r, "shop:1", "new")
}

func TestABadRowCausesNoReload(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(2, time.Hour, rig.FollowedShops, "query = 'SELECT id, name, 1 / length(name) AS ratio FROM shop WHERE id = ANY($1)'")
	daemon := start(r, "shops")
	defer byHints(r, "shops")()
	r.Exec("UPDATE shop SET name = CASE id WHEN 1 THEN '' ELSE 'new' END")
	awaitName(r, "shop:2", "new")
	daemon.AwaitLog("a changed id cannot be refreshed")
	require.Equal(t, "old", r.Envelope("shop:1").Name())
	r.Exec("UPDATE shop SET name = 'mended' WHERE id = 1")
	awaitName(r, "shop:1", "mended")
}

func TestHintsKeepToTheCap(t *testing.T) {
	t.Parallel()
	const shops, perSecond = 100, 100
	r := rig.New(t)
	r.LoggedShops(shops, time.Hour, rig.FollowedShops, fmt.Sprint("max_keys_per_second = ", perSecond))
	start(r, "shops")
	defer byHints(r, "shops")()
	r.AwaitSettled(shops)

	began := time.Now()
	r.Rename("new")
	r.AwaitShops(shops, "new")
	loads, earlier := r.Loads(began), 0
	require.GreaterOrEqual(t, rig.Loaded(loads), shops)
	for _, load := range loads {
		const oneBatch = perSecond / 10 // neighbours may be logged in either order
		require.LessOrEqual(t, float64(earlier-oneBatch), load.At.Sub(began).Seconds()*perSecond+1)
		earlier += len(load.IDs)
	}
}
