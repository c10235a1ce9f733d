package bench

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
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
	for _, c := range []struct {
		name, column string
		items        workload
	}{
		{"220B", "name", typicalItems(400_000)},
		{"4KiB", "body", itemsOfSize(50_000, 4<<10)},
		{"256KiB", "body", itemsOfSize(1000, 256<<10)},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := newSite(b, c.items)
			// Two tables take turns under one view, so that neither side reads dead rows.
			s.Exec(fmt.Sprintf(`ALTER TABLE item RENAME TO item0; CREATE TABLE item1 AS TABLE item0;
				ALTER TABLE item1 ALTER %[1]s TYPE text USING %[1]s || '!', ADD PRIMARY KEY (id); CREATE VIEW item AS TABLE item0`, c.column))
			s.Exec("VACUUM (FREEZE, ANALYZE)")
			base, turn := s.baselines(), 0
			s.warm("items")
			rates := inTurn(rounds, func() float64 {
				turn++
				s.Exec(fmt.Sprintf("CREATE OR REPLACE VIEW item AS TABLE item%d", turn%2))
				return s.warm("items")
			}, base.unguarded)
			reportBeside(b, rates[0], rates[1])
		})
	}
}

// BenchmarkFormats sets other formats beside envelope. Target: 0.85 for a template.
func BenchmarkFormats(b *testing.B) {
	b.Run("220B", func(b *testing.B) { compareFormats(b, newSite(b, typicalItems(200_000))) })
	b.Run("64KiB", func(b *testing.B) { compareFormats(b, newSite(b, itemsOfSize(4000, 64<<10))) })
}

func compareFormats(b *testing.B, s *site) {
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
