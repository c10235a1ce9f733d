package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// add gives later flags precedence over a list that would work.
func add(r *rig.Rig, name string, flags ...string) rig.Result {
	return r.Run(append([]string{"lists", "add", name, "--key-pattern", name + ":*", "--query", rig.ShopQuery, "--ttl", "10m", "--json"}, flags...)...)
}

func TestAddHasAFlagForEveryColumn(t *testing.T) {
	r := shops(t, 50)
	out := parse(t, add(r, "all", "--ttl", "1d", "--ids-query", "SELECT id FROM shop WHERE id > 40", "--value-column", "name",
		"--format", "hutool", "--time-zone", "Asia/Shanghai", "--refresh-ahead", "90 minutes", "--hard-ttl", "none",
		"--max-keys-per-second", "7", "--follow", "public.shop.id", "--shards", "2", "--paused", "--no-row", "absent"), 0)
	require.Equal(t, "41", out.Sample.ID)
	require.Contains(t, out.Sample.Proposed.Text, `{"data":"old","expireTime":`)
	require.Empty(t, out.Warnings)
	require.Equal(t, `(all,all:*,"`+rig.ShopQuery+`",24:00:00,"SELECT id FROM shop WHERE id > 40",name,hutool,Asia/Shanghai,01:30:00,00:00:00,7,{public.shop.id},t,2,0,absent)`,
		text(r, "SELECT l FROM preheat.lists l WHERE name = 'all'"))
	require.Equal(t, "added", history(r)[0].Outcome)
}

func TestFollowKeepsSQLQuotesAndEveryLine(t *testing.T) {
	r := shops(t, 1)
	parse(t, add(r, "new", "--follow", `"Sales".shop.id, public."a,b".id`+"\npublic.c.id", "--follow", "public.d.id"), 0)
	require.Equal(t, `"Sales".shop.id|public."a,b".id|public.c.id|public.d.id`,
		text(r, "SELECT array_to_string(follow, '|') FROM preheat.lists WHERE name = 'new'"))
}

func TestAddRefusesWithTheCause(t *testing.T) {
	r := shops(t, 3)
	r.Set("java:2", `{"data":{"id":2,"name":"old"},"expireTime":1893553445123}`, 0)
	for cause, flags := range map[string][]string{
		`already used by list "shops"`:         {"--key-pattern", "shop:*"},
		"kept for preheatd's own keys":         {"--key-pattern", "preheatd:x:*"},
		"would reach preheatd's own keys":      {"--key-pattern", "*"},
		`"shops" already has 1 of these keys`:  {"--key-pattern", "shop:2", "--query", "SELECT 1"},
		`already has 2 of these keys`:          {"--key-pattern", "sho*", "--ids-query", "VALUES ('p:1'), ('p:3'), ('p:4')"},
		"1 of 1 sampled live keys are foreign": {"--key-pattern", "java:*"},
		"only one *":                           {"--key-pattern", "a:*:*"},
		"must take the ids as $1":              {"--query", "SELECT id FROM shop WHERE id = ANY()"},
		`"nope" does not exist`:                {"--query", "SELECT id FROM nope WHERE id = ANY($1)"},
		"first column must be the id":          {"--query", "SELECT name, id FROM shop WHERE id = ANY($1)"},
		"finds no row for any of 128":          {"--ids-query", "SELECT generate_series(100, 900)"},
		`no row for id "77"`:                   {"--sample-id", "77"},
		"ttl must be from 1 second":            {"--ttl", "5ms"},
		"less than ttl":                        {"--refresh-ahead", "1h"},
		"hard_ttl must be none, or":            {"--hard-ttl", "11m"},
		"format must be envelope":              {"--format", "protobuf"},
		"time zone":                            {"--format", `{"e":"$expiry local","d":"$data"}`},
		"must be schema.table.column":          {"--follow", "shop"},
		"shards is 1 to 256":                   {"--shards", "999"},
		"the key is not in Redis":              {"--like", "new:1"},
		`does not fit the key pattern "new:*"`: {"--like", "java:2"},
	} {
		result := add(r, "new", flags...)
		refused(t, result, 1, cause)
		require.NotContains(t, result.Stderr, "23514")
	}
	refused(t, add(r, "shops", "--key-pattern", "new:*"), 1, "a list of that name exists")
	refused(t, add(r, "new", "--ttl", "600"), 2, "with its unit")
	refused(t, add(r, "new", "--ttl", "soon"), 2, "with its unit")
	refused(t, add(r, "new", "--format", "raw", "--like", "new:1"), 2, "not both")
	parse(t, add(r, "new", "--dry-run"), 0)
	require.Equal(t, "1", text(r, "SELECT count(*) FROM preheat.lists"))
	parse(t, add(r, "java", "--skip-checks"), 0)
}

func TestAddWarns(t *testing.T) {
	r := shops(t, 3000)
	r.Set("shop:1", "of the other list", 0)
	r.Set("x[1]:5:extra", "of no list", 0)
	r.Set("x[1]:2000", rig.AppEnvelope(2000, "old", time.Now()), 0)
	warnings := func(name string, flags ...string) string {
		return strings.Join(parse(t, add(r, name, flags...), 0).Warnings, "\n")
	}
	require.Contains(t, warnings("stock", "--key-pattern", "shop:*:stock"), `overlaps "shop:*"`)
	require.Contains(t, warnings("scan", "--query", "SELECT id FROM shop WHERE id + 0 = ANY($1)"), `scans the whole table "shop"`)
	require.Contains(t, warnings("slow", "--ids-query", "SELECT id FROM shop", "--max-keys-per-second", "2"), "3000 ids need 7 loads a second")
	require.Empty(t, warnings("count", "--key-pattern", "count", "--query", "SELECT count(name) FROM shop"), "no index would help")

	out := parse(t, add(r, "x[1]"), 0)
	require.Empty(t, out.Warnings)
	require.Equal(t, "2000", out.Sample.ID, "a live key gives the sample")
}

func TestAddStatesTheLoad(t *testing.T) {
	r := shops(t, 3000)
	for idsQuery, load := range map[string]string{
		"":                    `about 2\d rows a second for every 10,000 ids`,
		"VALUES (1), (2)":     `: 2 rows every 7m\d+s\.`,
		"SELECT id FROM shop": `: 3,000 rows every 7m\d+s, in batches: about 6\.\d a second`,
	} {
		require.Regexp(t, load, add(r, "new", "--ids-query", idsQuery, "--dry-run", "--json=false").Stdout)
	}
}

func TestAddLearnsTheFormatOfALiveKey(t *testing.T) {
	r := shops(t, 3)
	const live = `{"box":{"id":2,"name":"stale"},"validUntil":"2099-01-02T03:04:05.123"}`
	r.Set("app:2", live, 0)
	refused(t, add(r, "app", "--like", "app:2"), 1, "--time-zone")
	refused(t, add(r, "app", "--like", "app:2", "--time-zone", "UTC", "--query", "SELECT id FROM shop WHERE id = ANY($1)"), 1, "name")

	out := parse(t, add(r, "app", "--like", "app:2", "--time-zone", "Asia/Shanghai"), 0)
	require.Equal(t, live, out.Sample.Current.Text)
	require.Equal(t, live, r.Get("app:2"))
	r.MustRun(words("warm --list app --ids 2")...)
	for _, written := range []string{out.Sample.Proposed.Text, r.Get("app:2")} {
		require.Regexp(t, `^\{"box":\{"id":2,"name":"old"\},"validUntil":"[-\d]+T[:\d]+\.\d{3}"\}$`, written)
	}
}
