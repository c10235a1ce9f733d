package bench

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/itest/rig"
)

// followedSite is a site whose daemon follows the table item, with every key warm.
type followedSite struct {
	*site
	daemon  *rig.Process
	request string // of the reload that following began with
}

func newFollowedSite(b *testing.B, w workload, settings ...string) *followedSite {
	postgres := rig.Postgres(b, append(settings, "shared_buffers=1GB", "max_wal_size=8GB")...)
	server := rig.Redis(b)
	s := &followedSite{site: siteOn(b, w, rig.On(b, postgres.URL(), server.URL(), server.Client()))}
	s.Exec("UPDATE preheat.lists SET follow = '{public.item.id}', ttl = '10 hours'")
	s.MustRun("follow", "setup")
	s.MustRun("warm", "--list", "items")
	s.daemon = s.Daemon("follower", "--tick", "1s")
	s.request = s.AwaitFollowing("items")
	return s
}

func (s *followedSite) reloaded() bool { return s.ReloadRequest("items") != s.request }

// named reports whether the items from one id up to another all have that name in Redis.
func (s *followedSite) named(from, to int, name string) bool {
	keys := make([]string, to-from)
	for i := range keys {
		keys[i] = "item:" + strconv.Itoa(from+i)
	}
	values, err := s.Redis.MGet(s.T.Context(), keys...).Result()
	require.NoError(s.T, err)
	for _, value := range values {
		if text, _ := value.(string); !strings.Contains(text, strconv.Quote(name)) {
			return false
		}
	}
	return true
}

// followPace starts a commit at each interval, whether or not those before have ended.
func followPace(ctx context.Context, commits int, interval time.Duration, commit func(ctx context.Context, n int) error) error {
	running, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for n := range commits {
		time.Sleep(time.Until(began.Add(time.Duration(n) * interval)))
		running.Go(func() error { return commit(ctx, n) })
	}
	return running.Wait()
}

func (s *followedSite) writers(conns int) *pgxpool.Pool {
	pool, err := pgxpool.New(s.T.Context(), fmt.Sprint(s.PostgresURL, "&pool_max_conns=", conns, "&pool_min_conns=", conns))
	require.NoError(s.T, err)
	s.T.Cleanup(pool.Close)
	return pool
}

// BenchmarkFollowRate finds the highest rate of changed rows that reach Redis
// with no backlog and no reload. No row changes twice in a step, so nothing
// coalesces. writer-bound is 1 if the writer could not offer the next rate.
func BenchmarkFollowRate(b *testing.B) {
	const (
		rowsPerCommit, seconds = 500, 3
		mostLag                = 250 * time.Millisecond
	)
	rates := []int{10_000, 20_000, 30_000, 40_000, 50_000, 65_000, 80_000, 100_000, 125_000}
	s := newFollowedSite(b, typicalItems(seconds*rates[len(rates)-1]))
	pool := s.writers(2)
	var sustained, writerBound float64
	for _, offered := range rates {
		s.Exec("VACUUM item")
		name, rows, began := fmt.Sprint("Rate ", offered), offered*seconds, time.Now()
		require.NoError(b, followPace(b.Context(), rows/rowsPerCommit, time.Second*rowsPerCommit/time.Duration(offered), func(ctx context.Context, n int) error {
			_, err := pool.Exec(ctx, "UPDATE item SET name = $1 WHERE id > $2 AND id <= $3", name, n*rowsPerCommit, (n+1)*rowsPerCommit)
			return err
		}))
		written := time.Since(began)
		s.Await("the last commits", func() bool { return s.named(rows+1-2*rowsPerCommit, rows+1, name) })
		lag := time.Since(began) - written
		for from := 1; from <= rows; from += rowsPerCommit {
			s.Await("every change", func() bool { return s.named(from, from+rowsPerCommit, name) })
		}
		b.Logf("%d rows/s offered: written in %s, readable %s later", offered, written.Round(time.Millisecond), lag.Round(time.Millisecond))
		if lag > mostLag || s.reloaded() {
			break
		}
		sustained = max(sustained, float64(rows)/max(seconds, (written+lag).Seconds()))
		if written > seconds*time.Second+mostLag {
			writerBound = 1
			break
		}
	}
	b.ReportMetric(sustained, "rows/s")
	b.ReportMetric(writerBound, "writer-bound")
}

// BenchmarkFollowMillionRows commits one transaction of a million rows, and reports the daemon's peak memory.
func BenchmarkFollowMillionRows(b *testing.B) {
	for _, registered := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint("registered=", registered), func(b *testing.B) {
			w := typicalItems(1_000_000)
			w.ids += fmt.Sprint(" WHERE id <= ", registered)
			s := newFollowedSite(b, w)
			before := s.peakMiB()
			s.Exec("UPDATE item SET name = 'Bulk'")
			committed := time.Now()
			for from := 1; from <= registered; from += 1000 {
				rig.Eventually(b, 5*time.Minute, "every change", func() bool { return s.named(from, from+1000, "Bulk") })
			}
			b.ReportMetric(time.Since(committed).Seconds(), "s-to-readable")
			b.ReportMetric(before, "peak-MiB-before")
			b.ReportMetric(s.peakMiB(), "peak-MiB-after")
		})
	}
}

func (s *followedSite) peakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.daemon.Pid))
	if err != nil {
		s.T.Skip("peak memory is read from Linux's /proc")
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kiB, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(s.T, err)
	return kiB / 1024
}
