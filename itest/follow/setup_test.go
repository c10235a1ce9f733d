package follow

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func published(r *rig.Rig) string {
	return value[string](r, "SELECT coalesce(string_agg(tablename, ' ' ORDER BY tablename), '') FROM pg_publication_tables")
}

func serverVersion(r *rig.Rig) int {
	return value[int](r, "SELECT current_setting('server_version_num')::int / 10000")
}

func TestSetupKeepsThePublicationInStep(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	require.Contains(t, r.MustRun("follow", "setup"), "No list has follow")
	require.Equal(t, 2, r.Run("follow").Code)
	r.Shops(1, time.Hour, rig.FollowedShops, "paused = true")

	sql := r.MustRun("follow", "setup", "--dry-run")
	require.Zero(t, value[int](r, "SELECT count(*) FROM pg_publication"))
	r.Exec(sql)
	require.Equal(t, "shop", published(r))
	require.JSONEq(t, `{"statements": [], "lists": ["shops"], "refused": {}, "dry_run": false}`, r.MustRun("follow", "setup", "--json"))

	r.Exec(`CREATE TABLE "a; DROP TABLE shop" (id int PRIMARY KEY);
		CREATE TABLE keyless (id int) PARTITION BY LIST (id);
		CREATE TABLE keyless_1 PARTITION OF keyless FOR VALUES IN (1);
		ALTER TABLE keyless_1 REPLICA IDENTITY FULL`)
	r.Exec("UPDATE preheat.lists SET follow = $1", []string{`public."a; DROP TABLE shop".id`, "public.keyless.id"})
	first, second := r.Start("follow", "setup"), r.Start("follow", "setup")
	first.Succeed()
	second.Succeed()
	require.Equal(t, "a; DROP TABLE shop keyless_1", published(r))
	// A later partition has no replica identity, so it must not have been published.
	r.Exec("CREATE TABLE keyless_2 PARTITION OF keyless FOR VALUES IN (2); INSERT INTO keyless VALUES (2); DELETE FROM keyless")

	r.Exec("UPDATE preheat.lists SET follow = NULL")
	r.MustRun("follow", "setup")
	require.Empty(t, published(r))
}

func TestTablesThatAreRefused(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	type refusal struct{ ddl, entry, says string }
	cases := map[string]refusal{
		"keyless":  {"CREATE TABLE keyless (id int)", "id", "ALTER TABLE public.keyless REPLICA IDENTITY FULL"},
		"deferred": {"CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)", "id", "no usable replica identity"},
		"none":     {"CREATE TABLE public.none (id int PRIMARY KEY); ALTER TABLE public.none REPLICA IDENTITY NOTHING", "id", "no usable replica identity"},
		"dropped": {`CREATE TABLE dropped (id int PRIMARY KEY); CREATE UNIQUE INDEX gone ON dropped (id);
			ALTER TABLE dropped REPLICA IDENTITY USING INDEX gone; DROP INDEX gone`, "id", "no usable replica identity"},
		"joined":   {"CREATE TABLE joined (n int PRIMARY KEY, id int)", "id", "deletes from public.joined do not carry id"},
		"included": {"CREATE TABLE included (n int, id int, PRIMARY KEY (n) INCLUDE (id))", "id", "do not carry id"},
		"parted": {`CREATE TABLE parted (n int PRIMARY KEY, id int) PARTITION BY LIST (n); ALTER TABLE parted REPLICA IDENTITY FULL;
			CREATE TABLE parted_1 PARTITION OF parted DEFAULT`, "id", "deletes from public.parted_1 do not carry id"},
		"parent":   {"CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)", "id", "public.child has no usable"},
		"derived":  {"CREATE TABLE derived (n int, id int GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY)", "id", "generated column"},
		"unlogged": {"CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY)", "id", "SET LOGGED"},
		"seen":     {"CREATE VIEW seen AS SELECT id FROM shop", "id", "not an ordinary table"},
		"typo":     {"CREATE TABLE typo (id int PRIMARY KEY)", "di", `has no column "di"`},
		"absent":   {"", "id", `there is no table "public"."absent"`},
		"long":     {"", "id.more", "is not schema.table.column"},
	}
	if serverVersion(r) >= 18 {
		cases["wide"] = refusal{`CREATE TABLE wide (id int, twice int GENERATED ALWAYS AS (2 * id) STORED);
			ALTER TABLE wide REPLICA IDENTITY FULL`, "id", "has a generated column"}
	}
	for name, c := range cases {
		r.Exec(c.ddl)
		addList(r, name, rig.ShopQuery, []string{"public." + name + "." + c.entry})
	}
	result := r.Run("follow", "setup")
	require.Equal(t, 1, result.Code)
	require.Equal(t, "shop", published(r))

	r.Daemon("a")
	r.AwaitFollowing("shops")
	for name, c := range cases {
		awaitProblem(r, name, c.says)
		require.Contains(t, result.Stderr, fmt.Sprintf("list %q: %s", name, r.FollowReport().Problems[name]))
	}
}

func TestServersThatAreRefused(t *testing.T) {
	t.Parallel()
	for setting, says := range map[string]string{
		"wal_level=replica":                      "ALTER SYSTEM SET wal_level = logical",
		"synchronous_standby_names=ANY 1 (a, *)": "name the standbys",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			r, _ := private(t, setting, "synchronous_commit=local")
			r.Shops(1, time.Hour, rig.FollowedShops)
			result := r.Run("follow", "setup")
			require.Equal(t, 1, result.Code)
			require.Contains(t, result.Stderr, says)
			require.Empty(t, published(r))

			r.Exec("CREATE PUBLICATION preheatd FOR TABLE shop")
			r.Daemon("a")
			awaitProblem(r, "shops", says)
			r.AwaitShops(1, "old")
			require.Empty(t, slots(r))
		})
	}
}

func TestOnlyFollowingNeedsItsPrivilegeAndConnections(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour)
	database := r.DB.Config().ConnConfig.Database
	reader, follower := "reader_"+database, "follower_"+database
	r.Exec(fmt.Sprintf(`CREATE ROLE %s LOGIN; GRANT USAGE ON SCHEMA preheat TO %[1]s; GRANT SELECT ON ALL TABLES IN SCHEMA preheat, public TO %[1]s;
		CREATE ROLE %s LOGIN; ALTER ROLE %[2]s SET default_transaction_read_only = on;
		ALTER ROLE %[2]s SET default_transaction_isolation = 'repeatable read'`, reader, follower))
	as := func(role string) string {
		address, err := url.Parse(r.PostgresURL)
		require.NoError(t, err)
		address.User = url.User(role)
		return address.String()
	}
	proxy := rig.Proxy(t, as(follower))
	connection := proxy.HoldRequest(follower)
	r.Daemon("a", "--postgres-url", as(reader), "--follow-url", proxy.URL())
	r.AwaitShops(1, "old")
	awaitSettled(r, "shop:1")
	r.Exec("UPDATE preheat.lists SET paused = true, " + rig.FollowedShops)
	addList(r, "later", rig.ShopQuery, nil, "1")
	awaitName(r, "later:1", "old")
	select {
	case <-connection.Caught():
		t.Fatal("the daemon connected with nothing to follow")
	default:
	}
	require.Zero(t, r.FollowReport())

	r.Exec("UPDATE preheat.lists SET paused = false")
	connection.Await()
	connection.Release()
	awaitProblem(r, "shops", "preheatd follow setup")
	require.Contains(t, r.Run("follow", "setup", "--postgres-url", as(reader)).Stderr, "connect as a role that owns the tables")
	r.MustRun("follow", "setup")
	awaitProblem(r, "shops", "ALTER ROLE … REPLICATION")
	r.Exec("ALTER ROLE " + follower + " REPLICATION")
	r.AwaitFollowing("shops")
	r.Exec("UPDATE shop SET name = 'new'")
	r.AwaitShops(1, "new")

	r.Exec("UPDATE preheat.lists SET paused = true WHERE name = 'shops'")
	r.Await("the slot and the report to go", func() bool { return slots(r) == "" && r.FollowReport().Until == 0 })
}

func TestAlteredWhileStreaming(t *testing.T) {
	t.Parallel()
	// Each alteration hides the delete of shop 1 from the stream.
	for name, c := range map[string]struct{ alter, undo, says string }{
		"table removed, for a moment": {alter: "ALTER PUBLICATION preheatd DROP TABLE shop", undo: "ALTER PUBLICATION preheatd ADD TABLE shop"},
		"no deletes, for a moment": {
			alter: "ALTER PUBLICATION preheatd SET (publish = 'insert')", undo: "ALTER PUBLICATION preheatd SET (publish = 'insert, update, delete, truncate')"},
		"identity, for a moment": {alter: "ALTER TABLE shop REPLICA IDENTITY USING INDEX other", undo: "ALTER TABLE shop REPLICA IDENTITY DEFAULT"},
		"no deletes":             {alter: "ALTER PUBLICATION preheatd SET (publish = 'insert')", says: "leave changes out"},
		"row filter":             {alter: "ALTER PUBLICATION preheatd SET TABLE shop WHERE (id > 1)", says: "does not have all of public.shop"},
		"dropped":                {alter: "DROP PUBLICATION preheatd", says: "there is no publication"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			if name == "row filter" && serverVersion(r) < 15 {
				t.Skip("row filters came with Postgres 15")
			}
			r.Shops(1, time.Hour, rig.FollowedShops)
			r.Exec("ALTER TABLE shop ADD n serial CONSTRAINT other UNIQUE")
			start(r, "shops")
			r.Exec(c.alter + "; DELETE FROM shop; " + c.undo)
			if c.says != "" {
				awaitProblem(r, "shops", c.says)
				r.MustRun("follow", "setup")
			}
			awaitGone(r, "shop:1")
		})
	}
}

func TestListsThatAreNotFitAreNotFollowed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(20, time.Hour, rig.FollowedShops)
	for _, key := range rig.ShopKeys(20)[1:] {
		r.Set(key, "another format", 0)
	}
	addList(r, "edited", rig.ShopQuery, []string{"public.shop.id"}, "1")
	start(r, "edited")
	awaitProblem(r, "shops", "sampled live keys are foreign")

	r.Exec("ALTER TABLE shop RENAME name TO title; UPDATE shop SET title = 'while broken'")
	awaitProblem(r, "edited", `column "name" does not exist`)
	r.Exec("ALTER TABLE shop RENAME title TO name")
	awaitName(r, "edited:1", "while broken")
	require.Empty(t, r.Get("shop:1"))

	beforeEdit := r.ReloadRequest("edited")
	r.Exec("UPDATE preheat.lists SET query = replace(query, 'name', 'upper(name) AS name') WHERE name = 'edited'")
	awaitName(r, "edited:1", "WHILE BROKEN")
	r.Exec("UPDATE shop SET name = 'new'")
	awaitName(r, "edited:1", "NEW")

	// The follower may write by the old definition after the runner has reloaded for the new one.
	r.Await("the edit's reloads to end", func() bool { return r.ReloadRequest("edited") != beforeEdit })
	request := r.AwaitFollowing("edited")
	r.Exec("UPDATE preheat.lists SET query = $1, follow = '{public.absent.id}' WHERE name = 'edited'", rig.ShopQuery)
	r.Await("a last reload", func() bool { return r.ReloadRequest("edited") != request })
}
