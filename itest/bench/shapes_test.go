package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// shapes are the inputs on which every interface is timed.
var shapes = []struct {
	name string
	site func(*testing.B) *site
}{
	{"100keys", alone(typicalItems(100))},
	{"10000keys", alone(typicalItems(10_000))},
	{"1Mkeys", alone(typicalItems(1_000_000))},
	{"50B", alone(itemsOfSize(400_000, 50))},
	{"4KiB", alone(itemsOfSize(50_000, 4<<10))},
	{"256KiB", alone(itemsOfSize(1000, 256<<10))},
	{"shuffled", alone(shuffledItems(400_000))},
	{"uuid", alone(uuidItems(200_000))},
	{"composite", alone(compositeItems(200_000))},
	{"join", alone(joinedItems(200_000))},
	{"1ms", behindLatency},
	{"cluster", onCluster},
}

func alone(w workload) func(*testing.B) *site {
	return func(b *testing.B) *site { return newSite(b, w) }
}

func behindLatency(b *testing.B) *site {
	s := newSite(b, typicalItems(200_000))
	s.Proxied(&s.PostgresURL).SetLatency(time.Millisecond)
	s.Proxied(&s.RedisURL).SetLatency(time.Millisecond)
	return s
}

func onCluster(b *testing.B) *site {
	cluster := rig.Cluster(b, 0)
	s := siteOn(b, typicalItems(200_000), rig.On(b, benchPostgres(b), cluster.URL(), cluster.Client()))
	for _, node := range cluster.Nodes {
		s.masters = append(s.masters, node.Client())
	}
	return s
}

// BenchmarkShapes times each interface on each shape. Targets: 0.5 of the unguarded
// batch for warm and the daemon, and 100 ms for status, inspect and the warm of one key.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			s := shape.site(b)
			s.neverDue()
			base := s.baselines()
			s.warm("items")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(5, func() { s.MustRun("status") }), "status-no-daemon-ms")

			warm := func() float64 { return s.warm("items") }
			verify := func() float64 { return rate(s.keys, func() { s.MustRun("verify", "--list", "items") }) }
			rates := inTurn(rounds, base.unguarded, warm, verify, base.fromCold)
			b.ReportMetric(median(rates[1]), "warm-keys/s")
			b.ReportMetric(medianRatio(rates[1], rates[0]), "warm-of-unguarded")
			b.ReportMetric(medianRatio(rates[1], rates[3]), "warm-of-cold")
			b.ReportMetric(medianRatio(rates[2], rates[0]), "verify-of-unguarded")

			daemon := s.daemon()
			rates = inTurn(rounds, func() float64 { return s.reload(daemon, "items") }, base.unguarded)
			b.ReportMetric(medianRatio(rates[0], rates[1]), "daemon-of-unguarded")
			b.ReportMetric(s.slowestScripts(), "script-p99-ms")
			s.timeCommands(b, daemon)
			stop(b, daemon)
			b.ReportMetric(s.addKeys(), "keys-add-ids/s")
		})
	}
}

func (s *site) timeCommands(b *testing.B, daemon *rig.Process) {
	id := s.idList[len(s.idList)*7/9]
	for name, args := range map[string][]string{
		"status": {"status"}, "inspect": {"inspect", "item:" + id}, "warm-one": {"warm", "--list", "items", "--ids", id},
	} {
		b.ReportMetric(medianMillis(9, func() { s.MustRun(args...) }), name+"-ms")
	}
	b.ReportMetric(medianMillis(9, func() { daemon.Get("/") }), "page-ms")
}

// addKeys registers the ids anew, from a file.
func (s *site) addKeys() float64 {
	file := filepath.Join(s.T.TempDir(), "ids.txt")
	require.NoError(s.T, os.WriteFile(file, []byte(strings.Join(s.idList, "\n")), 0o600))
	s.Exec("TRUNCATE preheat.hot_keys")
	return rate(s.keys, func() { s.MustRun("keys", "add", "--list", "items", "--ids-file", file) })
}

// slowestScripts is the p99 of a script call or of a transaction, in milliseconds.
func (s *site) slowestScripts() (millis float64) {
	for _, command := range []string{"evalsha", "exec"} {
		var p50, p99 float64
		latencies := s.masters[0].InfoMap(s.T.Context(), "latencystats").Item("Latencystats", "latency_percentiles_usec_"+command)
		_, _ = fmt.Sscanf(latencies, "p50=%f,p99=%f", &p50, &p99)
		millis = max(millis, p99/1000)
	}
	return millis
}

// BenchmarkManyLists has one daemon run 1,000 lists of 400 keys. Target: 0.5 of the unguarded batch.
func BenchmarkManyLists(b *testing.B) {
	s := newSite(b, typicalItems(400_000))
	s.neverDue()
	lists := s.splitInto(1000)
	base := s.baselines()
	daemon := s.daemon()
	s.until("every key to settle", func() bool { return s.writes() >= s.keys })
	rates := inTurn(rounds, func() float64 { return s.reload(daemon, lists...) }, base.unguarded)
	reportBeside(b, rates[0], rates[1])
	b.ReportMetric(medianMillis(5, func() { s.MustRun("status") }), "status-ms")
	b.ReportMetric(medianMillis(5, func() { s.MustRun("inspect", "part0:7") }), "inspect-ms")
	b.ReportMetric(medianMillis(5, func() { daemon.Get("/") }), "page-ms")
	b.ReportMetric(medianMillis(5, func() { daemon.Get("/metrics") }), "metrics-ms")
}
