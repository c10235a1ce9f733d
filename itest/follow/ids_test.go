package follow

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestIDsMatchByValue(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Exec("CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN serial_number AS positive; CREATE EXTENSION citext")
	cases := map[string]struct{ column, stored, registered string }{
		"uuids":    {"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"},
		"numerics": {"numeric(8, 2)", "70", "070.0"},
		"dates":    {"date", "2024-03-09", "2024-3-9"},
		"moments":  {"timestamptz", "2024-03-09 10:00Z", "2024-03-09T12:00:00+02"},
		"padded":   {"char(6)", "ab", "ab"},
		"domains":  {"serial_number", "7", "+7"},
		"caseless": {"citext", "Ann", "aNN"},
		"texts":    {"text", `é "x", \`, `é "x", \`},
	}
	var lists []string
	for name, c := range cases {
		r.Exec(fmt.Sprintf("CREATE TABLE %s (id %s PRIMARY KEY, name text); INSERT INTO %[1]s VALUES ('%[3]s', 'old')", name, c.column, c.stored))
		addList(r, name, "SELECT id, name FROM "+name+" WHERE id = ANY($1)", []string{"public." + name + ".id"}, "malformed", c.registered)
		lists = append(lists, name)
	}
	start(r, lists...)
	for name, c := range cases {
		check := byHints(r, name)
		r.Exec("UPDATE " + name + " SET name = 'new'")
		awaitName(r, name+":"+c.registered, "new")
		check()
	}
}

func TestAnIDStoredOutOfLineArrives(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	id := strings.Repeat("k", 500)
	r.Exec(`CREATE TABLE "Odd.Name" ("I""d" text PRIMARY KEY, name text, filler text);
		ALTER TABLE "Odd.Name" ALTER "I""d" SET STORAGE EXTERNAL, ALTER filler SET STORAGE PLAIN;
		INSERT INTO "Odd.Name" VALUES (repeat('k', 500), 'old', repeat('f', 3000))`)
	require.Positive(t, value[int](r, `SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 'Odd.Name'`))
	addList(r, "odd", `SELECT "I""d", name FROM "Odd.Name" WHERE "I""d" = ANY($1)`, []string{`public."Odd.Name"."I""d"`}, id)
	start(r, "odd")
	defer byHints(r, "odd")()
	r.Exec(`UPDATE "Odd.Name" SET name = 'new'`)
	awaitName(r, "odd:"+id, "new")
}

func TestAnIDThatWasJustRegisteredLosesNoCommit(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, time.Hour, rig.FollowedShops)
	r.Exec("INSERT INTO shop VALUES (2, 'old')")
	start(r, "shops")
	defer byHints(r, "shops")()

	// The keys are fresh, so no runner loads them, and the commit is read before the ids are.
	for _, key := range []string{"shop:2", "shop:02"} {
		r.Set(key, rig.AppEnvelope(2, "old", time.Now().Add(time.Hour)), 2*time.Hour)
	}
	r.Exec("INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', '2'), ('shops', '02'); UPDATE shop SET name = 'new' WHERE id = 2")
	awaitName(r, "shop:2", "new")
	awaitName(r, "shop:02", "new")
}

func TestAColumnThatHoldsPartOfTheIDIsNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Exec(`CREATE TYPE area AS ENUM ('eu', 'us');
		CREATE TABLE stock (tenant text, area area, item int, day date, name text, PRIMARY KEY (tenant, area, item, day));
		INSERT INTO stock VALUES ('acme-corp', 'eu', 12, '2024-03-09', 'old');
		CREATE TABLE city (id text PRIMARY KEY, name text);
		INSERT INTO city VALUES ('new-york', 'old'), ('york', 'old');
		CREATE TABLE sight (city text PRIMARY KEY)`)
	const (
		composite = "SELECT k, name FROM unnest($1::text[]) k JOIN stock ON k = concat_ws(':', tenant, area, item)"
		cities    = "SELECT id, name FROM city WHERE id = ANY($1)"
	)
	var ids []string
	for item := range 10 {
		ids = append(ids, fmt.Sprint("acme-corp:eu:", 12+item))
	}
	columns := []string{"tenant", "area", "item", "day"}
	for _, column := range columns {
		addList(r, column, composite, []string{"public.stock." + column}, ids...)
	}
	// An id may look composite and be whole, and a table may have no row for it yet.
	addList(r, "city", cities, []string{"public.city.id", "public.sight.city"}, "new-york")
	addList(r, "unborn", cities, []string{"public.city.id"}, "san-jose")
	addList(r, "mixed", cities, []string{"public.city.id", "public.stock.tenant"}, "new-york", "acme-corp:1", "acme-corp:2")
	addList(r, "few", cities, []string{"public.stock.tenant"}, ids[0])
	daemon := start(r, "city", "unborn", "mixed", "few")
	for _, column := range columns {
		awaitProblem(r, column, "public.stock."+column)
		awaitProblem(r, column, "follow a column that holds the whole id")
	}
	require.Regexp(t, `a followed column refreshes nothing.*mixed.*public\.stock\.tenant`, daemon.Stderr())

	r.Exec("UPDATE preheat.hot_keys SET id = 'acme-corp' WHERE list = 'tenant' AND id = $1", ids[0])
	r.AwaitFollowing("tenant")
}
