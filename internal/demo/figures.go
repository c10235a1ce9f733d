package demo

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Figures is what readers and Postgres saw over some time.
type Figures struct {
	Seconds float64 `json:"seconds"`
	Reads   int64   `json:"reads"`
	Misses  int64   `json:"misses"`
	// Expired counts the hits that were past their logical expiry.
	Expired int64   `json:"expired"`
	HitRate float64 `json:"hit_rate"`
	// OldestSeconds is the greatest age of a row that was served from Redis.
	OldestSeconds float64 `json:"oldest_seconds"`
	// Queries and Rows count every read of the shop table, by Postgres's own account.
	Queries int64 `json:"queries"`
	Rows    int64 `json:"rows"`
}

func (f Figures) perSecond(count int64) float64 { return float64(count) / f.Seconds }

// hitPercent rounds down, so that 100.0 means no miss at all.
func (f Figures) hitPercent() float64 { return math.Floor(1000*f.HitRate) / 10 }

func (f Figures) summary() string {
	return fmt.Sprintf("%.1f%% hits, data up to %.1f s old, %.0f queries/s for %.0f rows/s",
		f.hitPercent(), f.OldestSeconds, f.perSecond(f.Queries), f.perSecond(f.Rows))
}

// totals is the counts since the demo began.
func (d *demo) totals(ctx context.Context) (f Figures, err error) {
	err = d.app.db.QueryRow(ctx, `SELECT coalesce(sum(calls), 0), coalesce(sum(rows), 0) FROM pg_stat_statements WHERE query ~ $1`,
		`SELECT[^;]*FROM shop\M`).Scan(&f.Queries, &f.Rows)
	f.Seconds, f.Misses, f.Expired = time.Since(d.began).Seconds(), d.app.misses.Load(), d.app.expired.Load()
	f.Reads = f.Misses + d.app.hits.Load()
	return f, err
}

// since is what lies between two totals.
func (f Figures) since(from Figures, oldestMillis int64) Figures {
	reads, misses := f.Reads-from.Reads, f.Misses-from.Misses
	return Figures{
		Seconds: f.Seconds - from.Seconds, Reads: reads, Misses: misses, Expired: f.Expired - from.Expired,
		HitRate: float64(reads-misses) / float64(max(1, reads)), OldestSeconds: float64(oldestMillis) / 1000,
		Queries: f.Queries - from.Queries, Rows: f.Rows - from.Rows,
	}
}
