package bench

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/board"
	"github.com/preheatd/preheatd/itest/rig"
)

const longWait = 10 * time.Minute

// daemon starts a replica at the default tick.
func (s *site) daemon() *rig.Process { return s.Daemon("bench", "--tick", "1s") }

func stop(t testing.TB, daemon *rig.Process) {
	require.NoError(t, daemon.Signal(syscall.SIGTERM))
	daemon.Succeed()
}

// until polls closely, so the condition must be cheap.
func (s *site) until(what string, condition func() bool) {
	for deadline, polls := time.Now().Add(longWait), time.Tick(5*time.Millisecond); !condition(); <-polls {
		require.True(s.T, time.Now().Before(deadline), what)
	}
}

func (s *site) awaitQuiet(list string) {
	since := time.Now().UnixMilli()
	s.until("a runner with nothing to do", func() bool {
		report := s.ShardReport(list, 0)
		return report.At > since && report.Keys > 0 && report.Unchecked+report.Missing+report.Provisional == 0 && report.Backlog < 5000
	})
}

func (s *site) redisNumber(section, field string) float64 {
	number, _ := strconv.ParseFloat(s.Redis.InfoMap(s.T.Context(), section).Item(section, field), 64)
	return number
}

// writes counts the keys that swaps have rewritten: each sets an expiry.
func (s *site) writes() (calls int) {
	_, _ = fmt.Sscanf(s.Redis.InfoMap(s.T.Context(), "commandstats").Item("Commandstats", "cmdstat_pexpireat"), "calls=%d", &calls)
	return calls
}

// BenchmarkDaemon times a reload of 400,000 present keys, from its first write
// to its last. Target: 0.65 of the unguarded batch.
func BenchmarkDaemon(b *testing.B) {
	s := newSite(b, typicalItems(400_000))
	s.Exec("UPDATE preheat.lists SET ttl = '1000 hours'") // so that hardly a key comes due by itself
	base := s.baselines()
	s.warm("items")
	s.daemon()
	reload := func() float64 {
		s.awaitQuiet("items")
		before := s.writes()
		require.NoError(b, board.New(s.Redis, board.DefaultPrefix).RequestReload(b.Context(), "items"))
		s.until("the first write", func() bool { return s.writes() > before+10 })
		started := s.writes()
		return rate(before+s.keys-started, func() { s.until("the last", func() bool { return s.writes() >= before+s.keys }) })
	}
	s.awaitQuiet("items")
	rates := inTurn(rounds, reload, base.unguarded)
	reportBeside(b, rates[0], rates[1])
}

// BenchmarkRefill times a million keys after a flush, from the first that is
// readable to the last, beside the unguarded batch into an empty Redis. Target: 0.6.
func BenchmarkRefill(b *testing.B) {
	s := newSite(b, typicalItems(1_000_000))
	base := s.baselines()
	flush := func() { require.NoError(b, s.Redis.Do(b.Context(), "flushall", "sync").Err()) }
	size := func() int { return int(s.Redis.DBSize(b.Context()).Val()) }
	const ownKeys = 5 // the lock, the heartbeat, and the report with its history and progress
	var notice []float64
	refill := func() float64 {
		daemon := s.daemon()
		defer stop(b, daemon)
		s.awaitQuiet("items")
		flush()
		notice = append(notice, 1/rate(1, func() { s.until("the first key", func() bool { return size() > ownKeys }) }))
		return rate(s.keys-size(), func() { s.until("the last", func() bool { return size() >= s.keys }) })
	}
	rates := inTurn(3, refill, func() float64 { flush(); return base.unguarded() })
	reportBeside(b, rates[0], rates[1])
	b.ReportMetric(median(notice), "s-to-first-key")
}

// splitInto deals the ids out to that many lists.
func (s *site) splitInto(lists int) {
	s.Exec(`INSERT INTO preheat.lists (name, key_pattern, query, ttl)
		SELECT 'part' || n, 'part' || n || ':*', query, ttl FROM preheat.lists, generate_series(0, $1 - 1) n`, lists)
	s.Exec("UPDATE preheat.hot_keys SET list = 'part' || id::int % $1", lists)
	s.Exec("DELETE FROM preheat.lists WHERE name = 'items'")
	s.Exec("VACUUM ANALYZE")
}

// BenchmarkIdle watches a daemon with nothing due for a whole sweep. Targets
// for a million keys: 3% of a Redis core and 128 MiB, whatever the size of the values.
func BenchmarkIdle(b *testing.B) {
	for _, c := range []struct {
		name  string
		items workload
		lists int
	}{
		{"1M", typicalItems(1_000_000), 1},
		{"1M-in-1000-lists", typicalItems(1_000_000), 1000},
		{"200k", typicalItems(200_000), 1},
		{"200k-of-4KiB", itemsOfSize(200_000, 4<<10), 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := newSite(b, c.items)
			s.Exec("UPDATE preheat.lists SET ttl = '1000 hours'")
			list := "items"
			if c.lists > 1 {
				s.splitInto(c.lists)
				list = "part0"
			}
			filler := s.daemon()
			s.until("every key to settle", func() bool { return s.writes() >= s.keys })
			s.awaitQuiet(list)
			stop(b, filler)

			daemon := s.daemon()
			takeover := 1 / rate(1, func() { s.awaitQuiet(list) })
			used := func() (redis, own float64) {
				return s.redisNumber("CPU", "used_cpu_sys") + s.redisNumber("CPU", "used_cpu_user"), daemon.Metric("process_cpu_seconds_total")
			}
			const settling, watched = 5 * time.Second, 30 * time.Second
			time.Sleep(settling)
			redisBefore, ownBefore := used()
			time.Sleep(watched)
			redisAfter, ownAfter := used()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(redisAfter-redisBefore)/watched.Seconds(), "redis-cpu-%")
			b.ReportMetric(100*(ownAfter-ownBefore)/watched.Seconds(), "daemon-cpu-%")
			b.ReportMetric(daemon.Metric("process_resident_memory_bytes")/(1<<20), "daemon-MiB")
			b.ReportMetric(takeover, "s-to-know-every-key")
		})
	}
}

// BenchmarkBystander is another client's GET latency while a million keys are
// kept warm at a ttl of 10 minutes. Target: a p99 at most twice that with no daemon.
func BenchmarkBystander(b *testing.B) {
	s := newSite(b, typicalItems(1_000_000))
	s.warm("items")
	p99 := func() float64 {
		var micros []float64
		for began := time.Now(); time.Since(began) < 5*time.Second; {
			asked := time.Now()
			require.NoError(b, s.Redis.Get(b.Context(), "item:"+s.idList[len(micros)*7919%s.keys]).Err())
			micros = append(micros, float64(time.Since(asked).Nanoseconds())/1000)
		}
		return quantile(micros, 0.99)
	}
	beside := func() float64 {
		daemon := s.daemon()
		defer stop(b, daemon)
		s.awaitQuiet("items")
		return p99()
	}
	p99s := inTurn(3, beside, p99)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(p99s[0]), "p99-µs")
	b.ReportMetric(median(p99s[1]), "alone-p99-µs")
	b.ReportMetric(medianRatio(p99s[0], p99s[1]), "of-alone")
}
