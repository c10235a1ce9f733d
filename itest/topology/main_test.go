// Package topology tests the promises on the ways in which Redis, Postgres and
// the replicas are laid out in production.
package topology

import (
	"slices"
	"testing"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var warmShops = []string{"warm", "--list", "shops"}

// requireRefreshes shows that n shops are still being refreshed.
func requireRefreshes(r *rig.Rig, n int, name string) {
	r.T.Helper()
	r.Rename(name)
	r.AwaitShops(n, name)
}

// awaitIdle waits until a runner has seen n shops and has nothing left to do.
func awaitIdle(r *rig.Rig, n int) {
	r.T.Helper()
	r.Await("an idle runner", func() bool {
		report := r.ShardReport("shops", 0)
		return report.Keys == n && report.Unchecked+report.Backlog+report.Provisional+report.Missing == 0
	})
}

func keysWhere(n int, keep func(key string) bool) []string {
	return slices.DeleteFunc(rig.ShopKeys(n), func(key string) bool { return !keep(key) })
}
