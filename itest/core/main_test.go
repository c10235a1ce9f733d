// Package core tests the promises on one Postgres and one Redis, through the binary.
package core

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	key     = "shop:1"
	rawName = "format = 'raw', value_column = 'name'"
)

type summary struct {
	Total, Changed, Unchanged, Filled, Missing, Superseded, Foreign, Failed int
}

func summaryOf(t *testing.T, stdout string) (s summary) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(stdout), &s), stdout)
	return s
}

var warmShops = []string{"warm", "--list", "shops", "--json"}

func expired() string { return rig.AppEnvelope(1, "stale", time.Now().Add(-time.Minute)) }

// presentShops returns a rig whose keys are all present, so that a warm has no fills to wait for.
func presentShops(t *testing.T, rows int, set ...string) *rig.Rig {
	t.Parallel()
	r := rig.New(t)
	r.Shops(rows, 10*time.Minute, set...)
	for _, key := range rig.ShopKeys(rows) {
		r.Set(key, expired(), time.Hour)
	}
	return r
}

func setQuery(r *rig.Rig, query string) { r.Exec("UPDATE preheat.lists SET query = $1", query) }
