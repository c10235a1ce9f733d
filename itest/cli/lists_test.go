package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func apply(t *testing.T, r *rig.Rig, yaml string, flags ...string) rig.Result {
	return r.Run(append([]string{"lists", "apply", "-f", writeFile(t, yaml)}, flags...)...)
}

const (
	everyList = "SELECT string_agg(l::text, E'\\n' ORDER BY name) FROM preheat.lists l"
	patterns  = "SELECT string_agg(name || '=' || key_pattern, ' ' ORDER BY name) FROM preheat.lists"
)

func entry(name, pattern, more string) string {
	return "  - {name: " + name + ", key_pattern: '" + pattern + "', query: '" + rig.ShopQuery + "', ttl: 10m" + more + "}\n"
}

func TestApplyReadsWhatShowPrints(t *testing.T) {
	r := shops(t, 2, `query = E'\n  SELECT id, name\r\n\tFROM shop WHERE id = ANY($1) '`, "ttl = '1 year'", "hard_ttl = '0'",
		`format = '"$data"', hard_ttl = NULL`, "follow = '{public.shop.id}'", "refresh_ahead = '1.5 seconds'", "shards = 3")
	before := text(r, everyList)
	for _, shown := range []string{r.MustRun("lists", "show"), r.MustRun("lists", "show", "shops", "--json")} {
		require.Equal(t, rig.Result{Stdout: "0 lists applied, 1 unchanged.\n"}, apply(t, r, shown, "--prune"))
	}
	require.Zero(t, apply(t, r, r.MustRun("lists", "show")+"    max_keys_per_second: 9\n").Code)
	require.Equal(t, strings.Replace(before, ",,{public", ",9,{public", 1), text(r, everyList), "nothing else changes, the revision included")

	shown := r.MustRun("lists", "show")
	r.MustRun("lists", "remove", "shops")
	require.Zero(t, apply(t, r, shown).Code)
	require.Equal(t, shown, r.MustRun("lists", "show"))
}

func TestApplyDiffsPrunesAndKeepsPausesAndIDs(t *testing.T) {
	r := shops(t, 2, "paused = true")
	require.Zero(t, apply(t, r, "lists:\n"+entry("a", "a:*", "")+entry("b", "b:*", "")).Code)
	require.Equal(t, "a=a:* b=b:* shops=shop:*", text(r, patterns))

	file := "lists:\n" + entry("shops", "a:*", ", paused: false") + entry("a", "shop:*", "") + entry("c", "b:*", "")
	before := text(r, everyList)
	diff := apply(t, r, file, "--prune", "--dry-run").Stdout
	for _, part := range []string{"- key_pattern: shop:*\n+ key_pattern: a:*\n", `add list "c"`, `remove list "b"`, "start to expire", "stays paused"} {
		require.Contains(t, diff, part)
	}
	refused(t, apply(t, r, file), 1, `already used by list "b"`)
	refused(t, apply(t, r, file+entry("d", "d:*", ", hard_ttl: 1s"), "--prune"), 1, `list "d": hard_ttl must be`)
	refused(t, apply(t, r, file+entry("d", "d:*", ", value_column: nope"), "--prune"), 1, `list "d": query`)
	refused(t, apply(t, r, "# blank\n", "--prune"), 1, "no entries")
	require.Equal(t, before, text(r, everyList))

	require.Zero(t, apply(t, r, file, "--prune").Code)
	require.Equal(t, "a=shop:* c=b:* shops=a:*", text(r, patterns))
	require.Equal(t, "true 2", text(r, "SELECT paused || ' ' || ids FROM preheat.lists JOIN preheat.id_sets ON list = name"))
}

func TestNoRowIsSetByFlagOrFileInAnyCase(t *testing.T) {
	r := shops(t, 2)
	add := []string{"lists", "add", "a", "--key-pattern", "a:*", "--query", rig.ShopQuery, "--ttl", "10m", "--no-row"}
	refused(t, r.Run(append(add, "null")...), 1, "no_row must be marker or absent")
	refused(t, r.Run(append(add, "Marker", "--format", "raw")...), 1, "cannot mark a missing row")
	r.MustRun(append(add, "ABSENT")...)
	require.Contains(t, r.MustRun("lists", "show", "a"), "no_row: absent\n")

	require.Contains(t, apply(t, r, "lists:\n"+entry("a", "a:*", ", no_row: Absent")).Stdout, "0 lists applied")
	changed := apply(t, r, "lists:\n"+entry("a", "a:*", ", no_row: Marker")).Stdout
	require.Contains(t, changed, "- no_row: absent\n+ no_row: marker\n")
	require.Contains(t, changed, "Load on Postgres", "a redefined list is checked")
	require.Zero(t, apply(t, r, "lists:\n"+entry("a", "a:*", "")).Code)
	require.Equal(t, "true 2", text(r, "SELECT (no_row IS NULL) || ' ' || revision FROM preheat.lists WHERE name = 'a'"))
}

func TestPauseResumeAndRemoveNeedNoRedis(t *testing.T) {
	r := shops(t, 2)
	r.RedisURL = ""
	require.Regexp(t, `start to expire in about 2m, at .* Redis drops`, r.MustRun("lists", "pause", "shops"))
	require.Equal(t, "true", text(r, "SELECT paused FROM preheat.lists"))
	require.Contains(t, r.MustRun("lists", "pause", "shops"), "may have started to expire")
	r.MustRun("lists", "resume", "shops")
	require.Equal(t, "false", text(r, "SELECT paused FROM preheat.lists"))

	r.Exec("UPDATE preheat.lists SET format = 'hutool'")
	require.Regexp(t, `(?s)with its 2 ids.*start to expire.*without a Redis TTL`, r.MustRun("lists", "remove", "shops"))
	require.Equal(t, "0", text(r, "SELECT count(*) FROM preheat.hot_keys"))
	require.Len(t, history(r), 4)
	refused(t, r.Run("lists", "pause", "shops"), 1, "no such list")
}
