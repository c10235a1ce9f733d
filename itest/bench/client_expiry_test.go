package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/itest/rig"
)

// The workload: a few instances of an application read keys of Zipf popularity
// at a fixed rate. The keys were warmed together, and run through three TTLs.
const (
	expiryKeys      = 500
	expiryInstances = 3
	expiryRate      = 4000 // reads a second, all instances together
	expiryTTL       = 1500 * time.Millisecond
	expiryRun       = 5 * time.Second
	expiryRounds    = 3

	// Each query takes 5 ms, and Postgres itself logs it, whoever sends it.
	expiryQuery    = `SELECT * FROM product WHERE id = ANY($1) AND (SELECT cost(cardinality($1)))`
	expiryFunction = `CREATE FUNCTION cost(ids int) RETURNS bool LANGUAGE plpgsql STABLE AS
		$$ BEGIN RAISE LOG 'load of % ids', ids; PERFORM pg_sleep(0.005); RETURN true; END $$`
)

// expiryEvent is a read and its latency in microseconds, or a query and its ids.
type expiryEvent struct {
	at    time.Duration
	value float64
}

type expiryResult struct {
	rival        string
	reads, loads []expiryEvent
	misses       uint64
}

// BenchmarkClientExpiry shows what readers and the database go through when hot
// keys expire. PREHEATD_BENCH_PLOT names an SVG file for the last round's time series.
func BenchmarkClientExpiry(b *testing.B) {
	bed := newExpiryBed(b)
	rig.Binary(b) // built before any rival is timed
	rivals := []struct {
		name  string
		start func(*testing.B, *expiryBed) expiryRival
	}{{"ttl", startPlainRival}, {"sturdyc", startSturdycRival}, {"preheatd", startPreheatdRival}}

	figures := map[string][]float64{}
	var round []expiryResult
	for range expiryRounds {
		round = nil
		for _, rival := range rivals {
			require.NoError(b, bed.redis.Client().FlushAll(b.Context()).Err())
			result := bed.run(b, rival.start(b, bed))
			result.rival = rival.name
			round = append(round, result)
			for unit, value := range result.figures() {
				figures[rival.name+"-"+unit] = append(figures[rival.name+"-"+unit], value)
			}
		}
	}

	b.ReportMetric(0, "ns/op")
	for name, values := range figures {
		b.ReportMetric(median(values), name)
	}
	for _, peer := range []string{"ttl", "sturdyc"} {
		for _, unit := range []string{"p50-µs", "p99-µs", "queries", "rows"} {
			ratio := medianRatio(figures["preheatd-"+unit], figures[peer+"-"+unit])
			b.ReportMetric(ratio, strings.TrimSuffix(unit, "-µs")+"-preheatd/"+peer)
		}
	}
	if path := os.Getenv("PREHEATD_BENCH_PLOT"); path != "" {
		require.NoError(b, plotExpiry(path, round))
	}
}

func (r expiryResult) figures() map[string]float64 {
	latencies := make([]float64, len(r.reads))
	for i, read := range r.reads {
		latencies[i] = read.value
	}
	var rows float64
	for _, load := range r.loads {
		rows += load.value
	}
	return map[string]float64{
		"p50-µs": median(latencies), "p99-µs": quantile(latencies, 0.99),
		"misses": float64(r.misses), "queries": float64(len(r.loads)), "rows": rows,
	}
}

type expiryBed struct {
	postgres *rig.PostgresServer
	redis    *rig.RedisServer
	db       *pgxpool.Pool
}

func newExpiryBed(b *testing.B) *expiryBed {
	bed := &expiryBed{postgres: rig.Postgres(b, "log_line_prefix=%n:", "log_min_messages=log"), redis: rig.Redis(b)}
	rig.Exec(b, bed.postgres.URL(), fmt.Sprintf(`
		CREATE TABLE product AS SELECT id, 'Product ' || id AS name, '%s' AS description, id / 4::float8 AS price,
			id %% 90 AS stock, true AS active, 1800000000000 AS updated_at FROM generate_series(1::bigint, %d) id;
		ALTER TABLE product ADD PRIMARY KEY (id); %s`, productDescription, expiryKeys, expiryFunction))
	var err error
	bed.db, err = pgxpool.New(b.Context(), bed.postgres.URL()+"&pool_min_conns=24&pool_max_conns=24")
	require.NoError(b, err)
	b.Cleanup(bed.db.Close)
	return bed
}

// run starts each read on time, however long the earlier ones take.
func (bed *expiryBed) run(b *testing.B, rival expiryRival) expiryResult {
	defer rival.stop()
	popularity := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, expiryKeys-1)
	reads := make([]expiryEvent, expiryRate*expiryRun/time.Second)
	var group errgroup.Group
	start := time.Now()
	for i := range reads {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / expiryRate)))
		id, began := 1+int64(popularity.Uint64()), time.Now()
		group.Go(func() error {
			p, err := rival.read(i%expiryInstances, id)
			reads[i] = expiryEvent{began.Sub(start), float64(time.Since(began)) / float64(time.Microsecond)}
			if err != nil {
				return err
			}
			return wrongProduct(p, id)
		})
	}
	require.NoError(b, group.Wait())
	loads := bed.loadsSince(start)
	require.NotEmpty(b, loads, "every rival must load while its keys expire")
	return expiryResult{reads: reads, loads: loads, misses: rival.misses()}
}

func (bed *expiryBed) loadsSince(start time.Time) (loads []expiryEvent) {
	for line := range strings.Lines(bed.postgres.Log()) {
		var second, milli int64
		var ids float64
		if _, err := fmt.Sscanf(line, "%d.%d:LOG: load of %f ids", &second, &milli, &ids); err != nil {
			continue
		}
		if at := time.UnixMilli(1000*second + milli).Sub(start); at >= 0 && at < expiryRun {
			loads = append(loads, expiryEvent{at, ids})
		}
	}
	return loads
}
