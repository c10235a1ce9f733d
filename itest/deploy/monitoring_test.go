//go:build deploy

package deploy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
	"github.com/preheatd/preheatd/itest/rig"
)

const alertsFile = deployDir + "monitoring/alerts.yaml"

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "check", "rules", alertsFile)
	run(t, "promtool", "test", "rules", "alerts.promtool.yaml")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, alertsFile), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		require.Contains(t, read(t, "alerts.promtool.yaml"), "alertname: "+alert[1])
		require.Contains(t, read(t, "../../docs/operations.md"), "| `"+alert[1]+"` |")
	}
}

type dashboard struct {
	Panels []struct {
		Title   string
		Targets []struct{ Expr string }
	}
}

func TestEveryQueryFindsDataFromARealDaemon(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Shops(50, 2*time.Second, rig.FollowedShops)
	daemon := r.Daemon("a")
	prometheus := serve(t, throwaway.Spec{
		Name: "Prometheus", ReadyLog: "Server is ready to receive web requests",
		Files: map[string]string{"config.yaml": fmt.Sprintf(
			"scrape_configs: [{job_name: preheatd, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]",
			strings.TrimPrefix(daemon.URL(), "http://"))},
		Command: func(port int) []string {
			return []string{"prometheus", "--config.file=config.yaml", "--storage.tsdb.path=data", fmt.Sprint("--web.listen-address=127.0.0.1:", port)}
		},
	})

	text := read(t, deployDir+"monitoring/dashboard.json")
	queries := regexp.MustCompile(`preheatd_\w+`).FindAllString(text+read(t, alertsFile), -1)
	panels := decode[dashboard](t, text).Panels
	require.NotEmpty(t, panels)
	variables := strings.NewReplacer("$job", "preheatd", "$list", ".*", "$__rate_interval", "1m")
	for _, panel := range panels {
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	for _, query := range queries {
		r.Await("data for "+query, func() bool {
			series, _ := run(t, "promtool", "query", "instant", "--format=json", "http://"+prometheus.Addr(), query)
			return strings.Contains(series, `"value"`)
		})
	}

	_, exported := daemon.Get("/metrics")
	for _, metric := range regexp.MustCompile(`# TYPE preheatd_(\w+)`).FindAllStringSubmatch(exported, -1) {
		require.Contains(t, read(t, "../../docs/operations.md"), "`"+metric[1]+"`")
	}
}
