package cli

import (
	"context"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

var warmShops = words("warm --list shops --json")

func TestDryRunShowsBytesAndWritesNothing(t *testing.T) {
	r := shops(t, 5)
	cache(r, 4)
	r.Exec("UPDATE shop SET name = 'new' WHERE id = 2")
	r.Set("shop:3", "\xff\x00", 0)
	r.Set("shop:4", strings.Repeat("x", 10_000), 0)
	writes := r.Redis.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")

	out := parse(t, r.Run(append(warmShops, "--dry-run", "--show", "4")...), 1)
	require.Equal(t, []int{1, 1, 1, 2}, []int{out.Unchanged, out.Changed, out.Filled, out.Foreign})
	require.Len(t, out.Examples, 4)
	require.Equal(t, r.Get("shop:2"), out.Examples[0].Current.Text)
	require.Contains(t, out.Examples[0].Proposed.Text, `"data":{"id":2,"name":"new"}`)
	require.Equal(t, &excerpt{Text: "/wA=", Bytes: 2, Binary: true}, out.Examples[1].Current)
	require.True(t, out.Examples[2].Current.Truncated)
	require.Nil(t, out.Examples[3].Current)
	require.Equal(t, writes, r.Redis.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save"))
	require.Empty(t, history(r))
}

func TestInterruptedWarmSaysWhatIsLeft(t *testing.T) {
	r := shops(t, 5000, "max_keys_per_second = 100")
	warm := r.Start(append(warmShops, "--operator", "night shift")...)
	r.Await("the second batch", func() bool { return r.Get("shop:15") != "" })
	require.NoError(t, warm.Signal(os.Interrupt))

	result := warm.Result()
	out := parse(t, result, 1)
	require.Positive(t, out.Unsettled)
	require.Equal(t, 5000, out.Filled+out.NotReached)
	require.Regexp(t, `stopped with \d+ of 5000 keys not reached and \d+ unsettled: interrupt`, result.Stderr)
	run := history(r)[0]
	require.Equal(t, []string{"shops", "warm", "night shift"}, []string{run.List, run.Command, run.Operator})
	require.Contains(t, run.Outcome, "not reached")
}

func TestWarmStopsWhenItsListIsEdited(t *testing.T) {
	r := shops(t, 5000, "max_keys_per_second = 100")
	warm := r.Start(warmShops...)
	r.Await("the first batch", func() bool { return r.Get("shop:1") != "" })
	r.Exec("UPDATE preheat.lists SET value_column = 'name'")
	refused(t, warm.Result(), 1, "edited or removed during the run")
	require.True(t, r.Redis.HExists(t.Context(), "preheatd:reloads", "shops").Val(), "daemons must redo what it wrote since the edit")
}

func TestWarmNamesUnregisteredIDs(t *testing.T) {
	r := shops(t, 40, "ids_query = 'SELECT 39'", "paused = true")
	cache(r, 40)
	r.Exec("DELETE FROM preheat.hot_keys WHERE id IN ('39', '40')")
	out := parse(t, r.Run(append(warmShops, "--ids", "1,39,40")...), 0)
	require.Equal(t, []int{3, 1}, []int{out.Unchanged, out.Unregistered})
	require.Contains(t, strings.Join(out.Warnings, "\n"), `not registered: 1 id, such as "40"`)

	r.Exec("UPDATE preheat.lists SET ids_query = 'SELECT 1/0', paused = false")
	require.Empty(t, parse(t, r.Run(append(warmShops, "--ids", "1")...), 0).Warnings, "ids_query must not run for an id in hot_keys")
}

func TestAReadOnlyRoleCanWarmAndPreview(t *testing.T) {
	r := shops(t, 2)
	cache(r, 2)
	r.Exec(`CREATE ROLE cli_reader LOGIN; GRANT USAGE ON SCHEMA preheat TO cli_reader;
		GRANT SELECT ON ALL TABLES IN SCHEMA preheat, public TO cli_reader`)
	t.Cleanup(func() { _, _ = r.DB.Exec(context.Background(), "DROP OWNED BY cli_reader; DROP ROLE cli_reader") })
	address, err := url.Parse(r.PostgresURL)
	require.NoError(t, err)
	address.User = url.User("cli_reader")
	r.PostgresURL = address.String()

	result := r.Run(warmShops...)
	require.Equal(t, 2, parse(t, result, 0).Unchanged)
	require.Contains(t, result.Stderr, "left out of the history")
	edited := writeFile(t, strings.Replace(r.MustRun("lists", "show"), "10m", "1h", 1))
	require.Contains(t, r.MustRun("lists", "apply", "-f", edited, "--dry-run"), "+ ttl: 1h")
	refused(t, r.Run("lists", "apply", "-f", edited), 1, "permission denied")
}

func TestWarmLeavesDressedDataAlone(t *testing.T) {
	r := shops(t, 2, "format = 'hutool'")
	values := map[string]string{
		"shop:1": `{"data":"{\"id\":1}","expireTime":1893553445123}`,
		"shop:2": `{"data":{"@class":"a.Shop","id":2},"expireTime":1893553445123}`,
	}
	for key, value := range values {
		r.Set(key, value, time.Hour)
	}
	require.Equal(t, 2, parse(t, r.Run(warmShops...), 1).Foreign)
	for _, key := range rig.ShopKeys(2) {
		require.Equal(t, values[key], r.Get(key))
	}
	require.Equal(t, 2, parse(t, r.Run(append(warmShops, "--overwrite-foreign")...), 0).Changed)
}
