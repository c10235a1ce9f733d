package ops

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestDocumentedPrivilegesOnOneServer(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), DB: 3})
	t.Cleanup(func() { _ = client.Close() })
	r := restricted(t, server.URL()+"/3", client, server)
	r.Exec(rig.Documented(t, "sql", 4)[2])
	useEverything(t, r, server)
}

func TestDocumentedPrivilegesOnAClusterWithASourceRole(t *testing.T) {
	t.Parallel()
	cluster := rig.Cluster(t, 0)
	r := restricted(t, cluster.URL(), cluster.Client(), cluster.Nodes...)
	r.Exec(rig.Documented(t, "sql", 4)[3])
	r.Env = append(r.Env, "PREHEATD_SOURCE_URL="+rig.WithUser(t, r.PostgresURL, url.User("preheat_source")))

	// A slot that is half moved makes the client ask another node.
	r.Set("shop:5", rig.AppEnvelope(5, "app", time.Now()), 0)
	to := cluster.Nodes[0]
	if to == cluster.Owner("shop:5") {
		to = cluster.Nodes[1]
	}
	cluster.BeginMove(cluster.Slot("shop:5"), to)
	useEverything(t, r, cluster.Nodes...)
}

// restricted sets the servers up as the page says, but for the grant on shop. The rig's commands run as the operator.
func restricted(t *testing.T, redisURL string, client redis.UniversalClient, nodes ...*rig.RedisServer) *rig.Rig {
	for _, node := range nodes {
		rig.GrantDocumentedACL(t, node)
	}
	admin := rig.Postgres(t).URL() // roles belong to a whole server
	pool, err := pgxpool.New(context.Background(), admin)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	r := &rig.Rig{
		T: t, DB: pool, Redis: client, PostgresURL: rig.WithUser(t, admin, url.User("preheat_operator")),
		RedisURL: rig.WithUser(t, redisURL, url.UserPassword("preheatd", "PASSWORD")),
	}
	grants := rig.Documented(t, "sql", 4)
	r.Exec("REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC;" + grants[0])
	r.MustRun("migrate", "--postgres-url", rig.WithUser(t, admin, url.User("preheat_owner")))
	r.Exec(grants[1] + "CREATE TABLE shop (id bigint PRIMARY KEY, name text); INSERT INTO shop SELECT id, 'old' FROM generate_series(1, 20) id")
	return r
}

// useEverything runs the daemon and each command, and then checks that Redis refused nothing.
func useEverything(t *testing.T, r *rig.Rig, nodes ...*rig.RedisServer) {
	daemonURL := rig.WithUser(t, r.PostgresURL, url.User("preheat_daemon"))
	r.MustRun("migrate", "--postgres-url", daemonURL) // as a pod does that has no other role
	r.MustRun("lists", "add", "shops", "--key-pattern", "shop:*", "--query", rig.ShopQuery, "--ttl", "1h")
	r.MustRun("keys", "add", "--list", "shops", "--ids", "1,2,3,4,5,6")
	r.MustRun("keys", "remove", "--list", "shops", "--ids", "6")
	r.Exec(`UPDATE preheat.lists SET max_keys_per_second = 1000;
		INSERT INTO preheat.lists (name, key_pattern, query, ttl, format, value_column, ids_query)
		VALUES ('names', 'shop:*:name', '` + rig.ShopQuery + `', '4 seconds', 'raw', 'name', 'SELECT id FROM shop')`)

	daemon := r.Daemon("a", "--postgres-url", daemonURL)
	r.AwaitShops(5, "old")
	r.Await("a raw value", func() bool { return r.Get("shop:20:name") == "old" })
	r.Exec("UPDATE shop SET name = 'new'; DELETE FROM shop WHERE id = 20")
	r.MustRun("warm", "--list", "shops", "--dry-run")
	r.MustRun("warm", "--list", "shops")
	r.AwaitShops(5, "new")
	r.Await("raw values to follow their rows", func() bool { return r.Get("shop:1:name") == "new" && r.Get("shop:20:name") == "" })
	r.Set("shop:1", rig.AppEnvelope(1, strings.Repeat("large", 1000), time.Now()), time.Hour)
	r.MustRun("warm", "--list", "shops", "--ids", "1")
	r.MustRun("verify", "--list", "shops")
	r.MustRun("inspect", "shop:1")
	awaitPath(r, daemon, "/?list=shops", http.StatusOK, `class="fresh" d="M`)
	require.NoError(t, daemon.Signal(syscall.SIGTERM))
	daemon.Succeed()
	require.NotRegexp(t, "permission denied|NOPERM", daemon.Stderr())

	r.MustRun("expire", "--list", "shops", "--ids", "1")
	var status struct{ Runs []struct{ Outcome string } }
	require.NoError(t, json.Unmarshal([]byte(r.MustRun("status", "--json")), &status))
	require.NotEmpty(t, status.Runs[0].Outcome)
	r.MustRun("lists", "pause", "shops")
	r.MustRun("lists", "resume", "shops")
	file := filepath.Join(t.TempDir(), "lists.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(r.MustRun("lists", "show"), "1000", "2000", 1)), 0o600))
	r.MustRun("lists", "apply", "-f", file)
	r.MustRun("lists", "remove", "shops")

	for _, node := range nodes {
		rig.RequireNothingRefused(t, node)
	}
	denied := r.Run("lists", "pause", "names", "--postgres-url", daemonURL)
	require.Equal(t, 1, denied.Code)
	require.Contains(t, denied.Stderr, "permission denied")
}
