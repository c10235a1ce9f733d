package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestBadSQLKeepsTheLastGoodValues(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][2]string{
		"typo":            {"SELECT id FROM shopp WHERE id = ANY($1)", `"shopp" does not exist`},
		"hangs":           {"SELECT id FROM shop, pg_sleep(600) WHERE id = ANY($1)", "timed out"},
		"id is not first": {"SELECT id + 100 AS other, id FROM shop WHERE id = ANY($1)", "first column must be the id"},
	} {
		t.Run(name, func(t *testing.T) {
			r := presentShops(t, 3)
			setQuery(r, c[0])
			before := r.Envelopes(rig.ShopKeys(3)...)
			result := r.Run(append(warmShops, "--query-timeout", "1s")...)

			require.Equal(t, 1, result.Code)
			for _, part := range []string{`list "shops"`, `id "`, c[1]} {
				require.Contains(t, result.Stderr, part)
			}
			require.Equal(t, before, r.Envelopes(rig.ShopKeys(3)...))
		})
	}
}

func TestIDsMatchByValueAndKeepTheirKeys(t *testing.T) {
	r := presentShops(t, 1)
	for _, id := range []string{"001", "2"} {
		r.Exec("INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', $1)", id)
		r.Set("shop:"+id, expired(), time.Hour)
	}
	require.Equal(t, summary{Total: 3, Changed: 2, Missing: 1}, summaryOf(t, r.MustRun(warmShops...)))
	require.Equal(t, "old", r.Envelope("shop:001").Name())
	absent := r.Envelope("shop:2")
	require.Equal(t, "null", string(absent.Data))
	require.LessOrEqual(t, absent.ExpireTime, time.Now().Add(time.Minute).UnixMilli())
}

func TestSelectStarFollowsAlterTable(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(1, 2*time.Second, "query = 'SELECT * FROM shop WHERE id = ANY($1)'")
	r.Daemon("a")
	for _, step := range [][2]string{
		{"SELECT", `{"id":1,"name":"old"}`},
		{"ALTER TABLE shop ADD tags int[] DEFAULT '{1}'", `{"id":1,"name":"old","tags":[1]}`},
		{"ALTER TABLE shop DROP name, ADD stars int DEFAULT 5", `{"id":1,"tags":[1],"stars":5}`},
		{"ALTER TABLE shop RENAME stars TO score", `{"id":1,"tags":[1],"score":5}`},
		{"ALTER TABLE shop DROP tags", `{"id":1,"score":5}`},
	} {
		r.Exec(step[0])
		r.Await(step[1], func() bool { return string(r.Envelope(key).Data) == step[1] })
	}
	require.Empty(t, r.ShardReport("shops", 0).LastError)
}
