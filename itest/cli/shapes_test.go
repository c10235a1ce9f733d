package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestCommandsOnACluster(t *testing.T) {
	t.Parallel()
	cluster := rig.Cluster(t, 0)
	r := rig.On(t, rig.Database(t), cluster.URL(), cluster.Client())
	r.Shops(30, 10*time.Minute)
	cache(r, 30)
	r.MustRun("lists", "remove", "shops")
	refused(t, add(r, "shops", "--key-pattern", "shop:*", "--format", "hutool"), 1, "30 of 30 sampled live keys are foreign")
	parse(t, add(r, "shops", "--key-pattern", "shop:*", "--ids-query", "SELECT id FROM shop"), 0)
	require.Equal(t, 30, parse(t, r.Run(verifyShops...), 0).Matches)
	require.Equal(t, 30, parse(t, r.Run(expireShops...), 0).Shortened)
}

func TestCommandsOnASingleKey(t *testing.T) {
	r := shops(t, 3)
	r.Set("count", `{"value":{"n":2},"expires":4000000000000}`, 0)
	out := parse(t, add(r, "count", "--key-pattern", "count", "--query", "SELECT count(*) AS n FROM shop", "--like", "count"), 0)
	require.Contains(t, out.Sample.Proposed.Text, `{"value":{"n":3},"expires":`)
	d, _ := inspect(r, "count", 0)
	require.True(t, *d.Registered)
	require.Equal(t, 1, parse(t, r.Run(words("verify --list count --json --wait 0")...), 3).Drifted)
	require.Equal(t, 1, parse(t, r.Run(words("warm --list count --json")...), 0).Changed)
	require.Equal(t, 1, parse(t, r.Run(words("expire --list count --json --all")...), 0).Shortened)
}
