package ops

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/testbed"
	"github.com/preheatd/preheatd/itest/rig"
)

// documented returns the code blocks of one language in docs/operations.md.
func documented(t *testing.T, language string, count int) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, match[1])
	}
	require.Len(t, blocks, count)
	return blocks
}

func withUser(t *testing.T, address string, user *url.Userinfo) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.User = user
	return parsed.String()
}

func applyACL(t *testing.T, node *testbed.RedisServer, block string) error {
	for line := range strings.Lines(block) {
		words := strings.Fields(line)
		require.Equal(t, []string{"ACL", "SETUSER"}, words[:2])
		if err := node.Client().ACLSetUser(t.Context(), words[2], words[3:]...).Err(); err != nil {
			return err
		}
	}
	return nil
}

func TestDocumentedPrivilegesOnOneServer(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t)
	options := *server.Client().Options()
	client := redis.NewClient(&redis.Options{Addr: options.Addr, DB: 3})
	t.Cleanup(func() { _ = client.Close() })
	r := restricted(t, "redis://"+options.Addr+"/3", client, server)
	r.Exec(documented(t, "sql", 4)[2])
	useEverything(t, r, server)
}

func TestDocumentedPrivilegesOnAClusterWithASourceRole(t *testing.T) {
	t.Parallel()
	cluster := testbed.Cluster(t, 0)
	r := restricted(t, cluster.URL(), cluster.Client(), cluster.Nodes...)
	for _, node := range cluster.Nodes {
		require.NoError(t, applyACL(t, node, documented(t, "redis", 3)[1]))
	}
	r.Exec(documented(t, "sql", 4)[3])
	r.Env = append(r.Env, "PREHEATD_SOURCE_URL="+withUser(t, r.PostgresURL, url.User("preheat_source")))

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
func restricted(t *testing.T, redisURL string, client redis.UniversalClient, nodes ...*testbed.RedisServer) *rig.Rig {
	acl := documented(t, "redis", 3)
	for _, node := range nodes {
		require.NoError(t, applyACL(t, node, acl[0]))
		if !strings.HasPrefix(node.Info("redis_version"), "7.0.") {
			require.NoError(t, applyACL(t, node, acl[2]))
		}
	}
	admin := testbed.Postgres(t).URL() // roles belong to a whole server
	pool, err := pgxpool.New(context.Background(), admin)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	r := &rig.Rig{
		T: t, DB: pool, Redis: client, PostgresURL: withUser(t, admin, url.User("preheat_operator")),
		RedisURL: withUser(t, redisURL, url.UserPassword("preheatd", "PASSWORD")),
	}
	grants := documented(t, "sql", 4)
	r.Exec("REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC;" + grants[0])
	r.MustRun("migrate", "--postgres-url", withUser(t, admin, url.User("preheat_owner")))
	r.Exec(grants[1] + "CREATE TABLE shop (id bigint PRIMARY KEY, name text); INSERT INTO shop SELECT id, 'old' FROM generate_series(1, 20) id")
	return r
}

// useEverything runs the daemon and each command, and then checks that Redis refused nothing.
func useEverything(t *testing.T, r *rig.Rig, nodes ...*testbed.RedisServer) {
	daemonURL := withUser(t, r.PostgresURL, url.User("preheat_daemon"))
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
		refusals, err := node.Client().ACLLog(t.Context(), 100).Result()
		require.NoError(t, err)
		for _, refusal := range refusals {
			t.Errorf("Redis refused the %s %s", refusal.Reason, refusal.Object)
		}
	}
	denied := r.Run("lists", "pause", "names", "--postgres-url", daemonURL)
	require.Equal(t, 1, denied.Code)
	require.Contains(t, denied.Stderr, "permission denied")
}
