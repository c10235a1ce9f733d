package core

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestTheShardsOfADaemonRunIDsQueryOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(100, time.Hour, "shards = 16", "ids_query = 'SELECT logged_ids()'")
	r.Exec(`DELETE FROM preheat.hot_keys;
		CREATE FUNCTION logged_ids() RETURNS SETOF bigint LANGUAGE plpgsql AS $$
		BEGIN RAISE LOG 'the ids of 16 shards'; RETURN QUERY SELECT id::bigint FROM shop; END $$`)
	before := len(rig.DatabaseLog(t))
	r.Daemon("a")
	r.AwaitShops(100, "old")
	require.Equal(t, 1, strings.Count(rig.DatabaseLog(t)[before:], "the ids of 16 shards"))
}
