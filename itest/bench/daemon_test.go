package bench

import (
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/itest/rig"
)

const longWait = 10 * time.Minute

// daemon starts a replica at the default tick.
func (s *site) daemon() *rig.Process { return s.Daemon("bench", "--tick", "1s") }

func stop(t testing.TB, daemon *rig.Process) {
	require.NoError(t, daemon.Signal(syscall.SIGTERM))
	daemon.Succeed()
}

// until polls closely, the more so for a small site, so the condition must be cheap.
func (s *site) until(what string, condition func() bool) {
	every := min(5*time.Millisecond, 500*time.Microsecond+time.Duration(s.keys)*50*time.Nanosecond)
	for deadline, polls := time.Now().Add(longWait), time.Tick(every); !condition(); <-polls {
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
func (s *site) writes() (sum int) {
	for _, master := range s.masters {
		sum += rig.Calls(s.T.Context(), master, "pexpireat")
	}
	return sum
}

// reload has the daemon refresh every key. It is timed from the moment at which
// the daemon logs that it has seen the request.
func (s *site) reload(daemon *rig.Process, lists ...string) float64 {
	s.awaitQuiet(lists[0])
	before, logged := s.writes(), len(daemon.Stderr())
	require.NoError(s.T, daemon.Signal(syscall.SIGSTOP)) // so that one tick sees all the requests
	for _, list := range lists {
		require.NoError(s.T, coord.New(s.Redis, coord.DefaultPrefix).RequestReload(s.T.Context(), list))
	}
	require.NoError(s.T, daemon.Signal(syscall.SIGCONT))
	s.until("the last write", func() bool { return s.writes() >= before+s.keys })
	ended := time.Now()
	seen := reloadLine.FindStringSubmatch(daemon.Stderr()[logged:])
	require.NotNil(s.T, seen)
	began, err := time.Parse("2006-01-02T15:04:05.000Z0700", seen[1])
	require.NoError(s.T, err)
	return float64(s.keys) / ended.Sub(began).Seconds()
}

var reloadLine = regexp.MustCompile(`(\d{4}-\d\d-\d\dT[\d:.]+[Z+-]\d*).*reloading every key`)

// BenchmarkDaemon times a reload of 400,000 present keys. Target: 0.65 of the unguarded batch.
func BenchmarkDaemon(b *testing.B) {
	s := newSite(b, typicalItems(400_000))
	s.neverDue()
	base := s.baselines()
	s.warm("items")
	daemon := s.daemon()
	rates := inTurn(rounds, func() float64 { return s.reload(daemon, "items") }, base.unguarded)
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
			s.neverDue()
			list := "items"
			if c.lists > 1 {
				list = s.splitInto(c.lists)[0]
			}
			filler := s.daemon()
			s.until("every key to settle", func() bool { return s.writes() >= s.keys })
			s.awaitQuiet(list)
			b.ReportMetric(peakMiB(filler.Pid), "refill-peak-MiB")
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
