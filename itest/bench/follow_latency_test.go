package bench

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

const (
	followCommits = 4000 // in a round, each on a row of its own
	followRounds  = 5
)

// BenchmarkFollowLatency commits 1,000 one-row transactions a second, in turn to
// a followed table and to one whose writer SETs the key itself after its commit.
// For both, a value is readable when Redis's keyspace notification arrives.
func BenchmarkFollowLatency(b *testing.B) {
	for _, fsync := range []string{"on", "off"} {
		b.Run("fsync="+fsync, func(b *testing.B) {
			s := newFollowedSite(b, typicalItems(followCommits), "fsync="+fsync)
			s.Exec("CREATE TABLE own AS TABLE item; ALTER TABLE own ADD PRIMARY KEY (id); ANALYZE own")
			require.NoError(b, s.Redis.ConfigSet(b.Context(), "notify-keyspace-events", "K$").Err())
			pool := s.writers(8)

			var p50, p99, ours, theirs, rates []float64
			for round := range followRounds {
				name := fmt.Sprint("Round ", round)
				followed, own := s.timeCommits(pool, "item", name), s.timeCommits(pool, "own", name)
				require.True(b, s.named(1, followCommits+1, name))
				p50, p99 = append(p50, median(followed.sinceCommit)), append(p99, quantile(followed.sinceCommit, 0.99))
				ours, theirs = append(ours, quantile(followed.sinceBegin, 0.99)), append(theirs, quantile(own.sinceBegin, 0.99))
				rates = append(rates, followed.perSecond)
			}
			require.False(b, s.reloaded())
			b.ReportMetric(median(rates), "commits/s")
			b.ReportMetric(median(p50), "commit-p50-ms")
			b.ReportMetric(median(p99), "commit-p99-ms")
			b.ReportMetric(median(ours), "begin-p99-ms")
			b.ReportMetric(median(theirs), "own-SET-begin-p99-ms")
			b.ReportMetric(medianRatio(ours, theirs), "p99-ratio")
		})
	}
}

// followTimings are milliseconds until each value was readable: since its BEGIN was sent, and since its COMMIT was.
type followTimings struct {
	sinceBegin, sinceCommit []float64
	perSecond               float64
}

func (s *followedSite) timeCommits(pool *pgxpool.Pool, table, name string) (timings followTimings) {
	ctx, cancel := context.WithTimeout(s.T.Context(), time.Minute)
	defer cancel()
	channel := "__keyspace@0__:" + table + ":"
	events := s.Redis.PSubscribe(ctx, channel+"*")
	defer func() { _ = events.Close() }()
	_, err := events.Receive(ctx)
	require.NoError(s.T, err)

	var begun, committed, readable [followCommits]time.Time
	written := make(chan error, 1)
	go func() {
		written <- followPace(ctx, followCommits, time.Millisecond, func(ctx context.Context, n int) error {
			var row string
			err := pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
				begun[n] = time.Now()
				return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
					defer func() { committed[n] = time.Now() }()
					return tx.QueryRow(ctx, "UPDATE "+table+" t SET name = $1 WHERE id = $2 RETURNING row_to_json(t)::text", name, n+1).Scan(&row)
				})
			})
			if err != nil || table == "item" {
				return err
			}
			return s.Redis.Set(ctx, table+":"+strconv.Itoa(n+1), row, time.Hour).Err()
		})
	}()
	for seen := 0; seen < followCommits; {
		event, err := events.ReceiveMessage(ctx)
		require.NoError(s.T, err)
		id, err := strconv.Atoi(strings.TrimPrefix(event.Channel, channel))
		require.NoError(s.T, err)
		if readable[id-1].IsZero() {
			seen++
		}
		readable[id-1] = time.Now()
	}
	require.NoError(s.T, <-written)

	for n, at := range readable {
		require.True(s.T, at.After(committed[n]), "key %d was written before its commit", n+1)
		timings.sinceBegin = append(timings.sinceBegin, 1000*at.Sub(begun[n]).Seconds())
		timings.sinceCommit = append(timings.sinceCommit, 1000*at.Sub(committed[n]).Seconds())
	}
	timings.perSecond = (followCommits - 1) / committed[followCommits-1].Sub(committed[0]).Seconds()
	return timings
}
