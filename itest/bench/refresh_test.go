package bench

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/testbed"
	"github.com/preheatd/preheatd/itest/rig"
)

const rounds = 5

// warm times a whole process, and checks that it wrote every key.
func (s *site) warm(list string) float64 {
	var stdout string
	perSecond := rate(s.keys, func() { stdout = s.MustRun("warm", "--list", list, "--json") })
	var summary struct{ Changed, Unchanged, Filled int }
	require.NoError(s.T, json.Unmarshal([]byte(stdout), &summary))
	require.Equal(s.T, s.keys, summary.Changed+summary.Unchanged+summary.Filled)
	return perSecond
}

// inTurn measures each contender once a round, and returns the rates of each.
func inTurn(rounds int, contenders ...func() float64) [][]float64 {
	rates := make([][]float64, len(contenders))
	for range rounds {
		for i, contender := range contenders {
			rates[i] = append(rates[i], contender())
		}
	}
	return rates
}

func reportBeside(b *testing.B, ours, unguarded []float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "keys/s")
	b.ReportMetric(median(unguarded), "unguarded-keys/s")
	b.ReportMetric(medianRatio(ours, unguarded), "of-unguarded")
}

// BenchmarkWarm refreshes 400,000 present keys. Targets: 0.65 of the unguarded
// batch (goal 0.8), and 10 times per key.
func BenchmarkWarm(b *testing.B) {
	s := newSite(b, typicalItems(400_000))
	base := s.baselines()
	s.warm("items")
	rates := inTurn(rounds, func() float64 { return s.warm("items") }, base.unguarded, func() float64 { return base.perKey(30_000) })
	reportBeside(b, rates[0], rates[1])
	b.ReportMetric(median(rates[2]), "per-key-keys/s")
	b.ReportMetric(medianRatio(rates[0], rates[2]), "of-per-key")
}

// BenchmarkWarmChanged is the worst case: every row has changed in length, so
// each value is sent whole.
func BenchmarkWarmChanged(b *testing.B) {
	s := newSite(b, typicalItems(400_000))
	// Two tables take turns under one view, so that neither side reads dead rows.
	s.Exec(`ALTER TABLE item RENAME TO item0; CREATE TABLE item1 (LIKE item0 INCLUDING ALL);
		INSERT INTO item1 SELECT id, name || '!', type_id, price, sales + 1, open, updated_at, note FROM item0; CREATE VIEW item AS TABLE item0`)
	s.Exec("VACUUM (FREEZE, ANALYZE)")
	base, turn := s.baselines(), 0
	s.warm("items")
	rates := inTurn(rounds, func() float64 {
		turn++
		s.Exec(fmt.Sprintf("CREATE OR REPLACE VIEW item AS TABLE item%d", turn%2))
		return s.warm("items")
	}, base.unguarded)
	reportBeside(b, rates[0], rates[1])
}

// BenchmarkShapes is the same on other inputs. Target: 0.5 of the unguarded batch.
func BenchmarkShapes(b *testing.B) {
	behindLatency := func(b *testing.B) *site {
		s := newSite(b, typicalItems(200_000))
		for _, url := range []*string{&s.PostgresURL, &s.RedisURL} {
			proxy := testbed.Proxy(b, *url)
			proxy.SetLatency(time.Millisecond)
			*url = proxy.URL()
		}
		return s
	}
	onCluster := func(b *testing.B) *site {
		cluster := testbed.Cluster(b, 0)
		return siteOn(b, typicalItems(200_000), rig.On(b, benchPostgres(b), cluster.URL(), cluster.Client()))
	}
	plain := func(w workload) func(*testing.B) *site { return func(b *testing.B) *site { return newSite(b, w) } }
	for _, shape := range []struct {
		name string
		site func(*testing.B) *site
	}{
		{"10000keys", plain(typicalItems(10_000))},
		{"50B", plain(itemsOfSize(400_000, 50))},
		{"4KiB", plain(itemsOfSize(50_000, 4<<10))},
		{"256KiB", plain(itemsOfSize(1000, 256<<10))},
		{"uuid", plain(uuidItems(200_000))},
		{"composite", plain(compositeItems(200_000))},
		{"join", plain(joinedItems(200_000))},
		{"1ms", behindLatency},
		{"cluster", onCluster},
	} {
		b.Run(shape.name, func(b *testing.B) {
			s := shape.site(b)
			base := s.baselines()
			s.warm("items")
			rates := inTurn(rounds, func() float64 { return s.warm("items") }, base.unguarded)
			reportBeside(b, rates[0], rates[1])
			var p50, p99 float64
			latencies := s.Redis.InfoMap(b.Context(), "latencystats").Item("Latencystats", "latency_percentiles_usec_evalsha")
			_, _ = fmt.Sscanf(latencies, "p50=%f,p99=%f", &p50, &p99)
			b.ReportMetric(p99/1000, "script-p99-ms")
		})
	}
}

// BenchmarkFormats sets other formats beside envelope. Target: 0.85 for a template.
func BenchmarkFormats(b *testing.B) {
	s := newSite(b, typicalItems(200_000))
	formats := [][2]string{
		{"hutool", "hutool"},
		{"raw", "raw"},
		{"template", `{"expireTime":"$expiry local","data":"$data camel"}`},
	}
	contenders := []func() float64{func() float64 { return s.warm("items") }}
	for _, format := range formats {
		s.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl, format, time_zone)
			SELECT $1::text, $1 || ':*', query, ttl, $2, 'Asia/Shanghai' FROM preheat.lists WHERE name = 'items'`, format[0], format[1])
		s.Exec("INSERT INTO preheat.hot_keys (list, id) SELECT $1, id::text FROM item", format[0])
		contenders = append(contenders, func() float64 { return s.warm(format[0]) })
	}
	s.Exec("VACUUM ANALYZE")
	inTurn(1, contenders...)
	rates := inTurn(rounds, contenders...)
	b.ReportMetric(0, "ns/op")
	for i, format := range formats {
		b.ReportMetric(medianRatio(rates[i+1], rates[0]), format[0]+"-of-envelope")
	}
}
