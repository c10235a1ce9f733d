package topology

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestTLSWithClientCertificates(t *testing.T) {
	t.Parallel()
	ca := rig.CA(t)
	server := ca.Redis()
	r := rig.On(t, ca.Postgres().URL(), server.URL(), server.Client())
	r.Shops(10, 2*time.Second)
	r.Env = []string{"PREHEATD_REDIS_CERT_FILE=" + ca.ClientCertFile, "PREHEATD_REDIS_KEY_FILE=" + ca.ClientKeyFile}

	untrusted := r.Run("run", "--listen", "127.0.0.1:0", "--redis-ca-file", rig.CA(t).CAFile)
	require.Equal(t, 1, untrusted.Code)
	require.Contains(t, untrusted.Stderr, "certificate cannot be used")

	r.Daemon("a", "--redis-ca-file", ca.CAFile)
	r.AwaitShops(10, "old")
	requireRefreshes(r, 10, "new")
}

func TestDocumentedACLIsEnough(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) (*rig.Rig, []*rig.RedisServer){
		"cluster": func(t *testing.T) (*rig.Rig, []*rig.RedisServer) {
			r, cluster := onCluster(t, 0)
			r.RedisURL = "redis://preheatd:PASSWORD@" + cluster.Nodes[0].Addr()
			return r, cluster.Nodes
		},
		"Sentinel": func(t *testing.T) (*rig.Rig, []*rig.RedisServer) {
			group := rig.Sentinel(t)
			return rig.On(t, rig.Database(t), group.URL()+"&db=0&username=preheatd&password=PASSWORD", group.Client()), group.Nodes[:1]
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, nodes := start(t)
			for _, node := range nodes {
				rig.GrantDocumentedACL(t, node)
			}
			r.Shops(20, 4*time.Second, "max_keys_per_second = 1000", "format = 'raw'", "value_column = 'name'")
			r.Set("shop:1", "stale", 0)
			daemon := r.Daemon("a")
			r.Await("a refresh and a fill", func() bool { return r.Get("shop:1") == "old" && r.Get("shop:20") == "old" })
			r.Exec("DELETE FROM shop WHERE id = 20; UPDATE preheat.lists SET format = 'envelope', value_column = NULL")
			r.MustRun(append(warmShops, "--overwrite-foreign")...)
			requireRefreshes(r, 19, "new")
			r.Exec("UPDATE preheat.lists SET paused = true")
			daemon.AwaitLog("no longer running")

			for _, node := range nodes {
				require.Contains(t, node.Client().ClientList(t.Context()).Val(), "user=preheatd")
				rig.RequireNothingRefused(t, node)
			}

			r.RedisURL = strings.Replace(r.RedisURL, "PASSWORD", "hunter2", 1)
			refused := r.Run("run", "--listen", "127.0.0.1:0")
			require.Equal(t, 1, refused.Code)
			require.Contains(t, refused.Stderr, "credentials cannot be used")
			require.NotContains(t, refused.Output(), "hunter2")
		})
	}
}
