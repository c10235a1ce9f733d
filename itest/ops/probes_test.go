package ops

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func awaitPath(r *rig.Rig, p *rig.Process, path string, status int, text string) {
	r.T.Helper()
	r.Await(path+" to say "+text, func() bool {
		got, body := p.Get(path)
		return got == status && strings.Contains(body, text)
	})
}

func TestProbesAnswerDuringAnOutageAtTheStart(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(10, time.Hour)
	postgres := r.Proxied(&r.PostgresURL)
	postgres.Cut()
	p := r.Start("run", "--listen", "127.0.0.1:0")
	p.AwaitLog("waiting for the servers")
	awaitPath(r, p, "/healthz", http.StatusOK, "ok")
	awaitPath(r, p, "/readyz", http.StatusServiceUnavailable, "waiting")
	require.Zero(t, p.Metric(`preheatd_server_up{server="postgres"}`))
	require.Positive(t, p.Metric("go_goroutines"))
	require.Positive(t, p.Metric("process_resident_memory_bytes"))

	postgres.Heal()
	awaitPath(r, p, "/readyz", http.StatusOK, "ok")
	r.Await("the list's metrics", func() bool { return p.Metric(`preheatd_keys{list="shops"}`) == 10 })
}

func TestAnAddressThatCannotBeUsedIsAnError(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	taken := strings.TrimPrefix(r.Daemon("first").URL(), "http://")
	result := r.Run("run", "--listen", taken)
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, taken+": bind: address already in use; choose another address with --listen")

	result = r.Run("run", "--listen", "9464")
	require.Equal(t, 2, result.Code)
	require.Contains(t, result.Stderr, "--listen must be like")
}
