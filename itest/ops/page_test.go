package ops

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/status/web"
	"github.com/preheatd/preheatd/itest/rig"
	"github.com/preheatd/preheatd/scheduler"
)

func TestHTTPShowsNoDataSQLOrCredentials(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(5, time.Hour)
	r.Exec("UPDATE shop SET name = 'secret row'")
	addList(r, "casts", "SELECT id, name::int FROM shop WHERE id = ANY($1)", 5)
	addList(r, "typo", "SELECT id, secret_column FROM shop WHERE id = ANY($1)", 5)
	addList(r, "ids", rig.ShopQuery, 5)
	r.Exec("INSERT INTO preheat.hot_keys (list, id) VALUES ('ids', 'secret id')")
	r.Set("shop:1", "secret value", 0)
	replicas := []*rig.Process{r.Daemon("a"), r.Daemon("b")}
	address, err := url.Parse(r.PostgresURL)
	require.NoError(t, err)
	password, _ := address.User.Password()

	for _, p := range replicas {
		awaitPath(r, p, "/", http.StatusOK, "an id failed: Postgres error 22P02 (InvalidTextRepresentation)")
		awaitPath(r, p, "/", http.StatusOK, "Postgres error 42703 (UndefinedColumn)")
		awaitPath(r, p, "/", http.StatusOK, "2 failing")
		awaitPath(r, p, "/", http.StatusOK, "1 foreign")
		for _, path := range []string{"/", "/?list=casts", "/metrics", "/readyz"} {
			_, body := p.Get(path)
			for _, hidden := range []string{"secret", "SELECT", password} {
				require.NotContains(t, body, hidden, path)
			}
		}
	}
	text := r.MustRun("status")
	for _, shown := range []string{"secret row", "secret_column", "secret id"} {
		require.Contains(t, text, shown)
	}
}

func TestHTTPOnlyReads(t *testing.T) {
	t.Parallel()
	server := web.NewServer(web.Config{Replica: func() *scheduler.Scheduler { return nil }, Metrics: http.NotFoundHandler()})
	ask := func(method, path string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		server.Handler.ServeHTTP(response, httptest.NewRequest(method, path, nil))
		return response
	}
	for _, path := range []string{"/", "/healthz", "/readyz", "/metrics"} {
		require.Equal(t, http.StatusMethodNotAllowed, ask(http.MethodPost, path).Code, path)
	}
	require.Equal(t, http.StatusOK, ask(http.MethodHead, "/").Code)
	require.Equal(t, http.StatusNotFound, ask(http.MethodGet, "/debug/pprof/").Code)
	page := ask(http.MethodGet, "/")
	require.Contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'")
	require.Contains(t, page.Body.String(), "waiting for Postgres and Redis")
}

func TestThePageAndProbesInAnOutage(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(5, time.Hour)
	postgres, redis := r.Proxied(&r.PostgresURL), r.Proxied(&r.RedisURL)
	p := r.Daemon("a")
	awaitPath(r, p, "/", http.StatusOK, "1 healthy")

	for _, outage := range []struct {
		server     string
		begin, end func()
	}{{"Postgres", postgres.Cut, postgres.Heal}, {"Redis", redis.BlackHole, redis.Heal}} {
		outage.begin()
		awaitPath(r, p, "/readyz", http.StatusServiceUnavailable, outage.server)
		awaitPath(r, p, "/healthz", http.StatusOK, "ok")
		status, page := p.Get("/")
		require.Equal(t, http.StatusOK, status)
		require.Contains(t, page, outage.server+" is not answering")
		require.Contains(t, page, ">shops</a>")
		require.Zero(t, p.Metric(`preheatd_server_up{server="`+strings.ToLower(outage.server)+`"}`))
		outage.end()
		awaitPath(r, p, "/readyz", http.StatusOK, "ok")
	}
}

func TestThePagePutsTroubleFirstAmongAThousandLists(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl, paused)
		SELECT 'list' || n, 'key' || n, 'SELECT 1', '1 hour', true FROM generate_series(1, 999) n`)
	addList(r, "zebra", "SELECT id FROM nowhere WHERE id = ANY($1)", 5)
	p := r.Daemon("a", "--tick", "1s")
	awaitPath(r, p, "/?list=zebra", http.StatusOK, "1 broken")
	_, page := p.Get("/")
	require.Equal(t, 1000, strings.Count(page, `<th scope="row">`))
	require.Less(t, strings.Index(page, ">zebra<"), strings.Index(page, ">list1<"))
	require.Equal(t, 2*50, strings.Count(page, "<svg"))

	_, page = p.Get("/?list=list999")
	require.Equal(t, 2, strings.Count(page, "<svg"))
	awaitPath(r, p, "/?list=nothing", http.StatusNotFound, "No list has that name")
}
