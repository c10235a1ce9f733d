package coord

import (
	"context"
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"
)

// Report is how a shard is doing, as its runner last saw it. Times are Redis's
// epoch milliseconds, and 0 for never.
type Report struct {
	Shard
	Runner string `json:"runner"`
	At     int64  `json:"at"`
	Until  int64  `json:"until"` // the runner counts as gone after this
	KeyCounts
	Rate        float64 `json:"rate"`      // keys refreshed a second, lately
	Throttled   bool    `json:"throttled"` // the cap is holding back due keys
	LastSuccess int64   `json:"last_success"`
	LastError   string  `json:"last_error"`
	LastErrorAt int64   `json:"last_error_at"`
	// Broken says why the list cannot work until someone changes something.
	Broken string `json:"broken"`
	// These stand in for LastError and Broken where no data, SQL or user name may be shown.
	SafeLastError string `json:"last_error_gist"`
	SafeBroken    string `json:"broken_gist"`
	// Troubles names a few of the ids that are failing, foreign or ahead.
	Troubles []Trouble `json:"troubles"`
}

// KeyCounts counts a shard's keys. A key may count in several fields.
type KeyCounts struct {
	Keys        int `json:"keys"`
	Unchecked   int `json:"unchecked"` // not yet seen by this runner
	Missing     int `json:"missing"`   // absent from Redis, and not known to have no row
	NoRow       int `json:"no_row"`
	Provisional int `json:"provisional"`
	Foreign     int `json:"foreign"`
	Failing     int `json:"failing"` // the last refresh failed
	Ahead       int `json:"ahead"`   // counters that are ahead of their rows
	Overdue     int `json:"overdue"` // past its logical expiry
	Backlog     int `json:"backlog"` // due, and waiting or under way
}

// Trouble is why one id is not being refreshed.
type Trouble struct {
	ID    string `json:"id"`
	Cause string `json:"cause"`
}

// Sample is one point of a shard's history.
type Sample struct {
	At    int64   `json:"at"`
	Rate  float64 `json:"rate"`
	Keys  int     `json:"keys"`
	Stale int     `json:"stale"` // missing or overdue
}

const (
	// SampleEvery is the spacing of a history. Each sample's time is a multiple of it.
	SampleEvery = 5 * time.Second
	samplesKept = 120
)

// Post is what a runner publishes in one tick.
type Post struct {
	Report   Report
	Sample   *Sample // if one is due
	Progress Progress
}

// Publish stores posts.
func (b *Coord) Publish(ctx context.Context, posts ...Post) error {
	pipe := b.rdb.Pipeline()
	for _, post := range posts {
		shard := post.Report.Shard
		pipe.Set(ctx, b.reportKey(shard), encode(post.Report), retention)
		b.published.Store(shard, post.Progress)
		pipe.Set(ctx, b.progressKey(shard), encode(post.Progress), retention)
		if post.Sample != nil {
			pipe.RPush(ctx, b.historyKey(shard), encode(*post.Sample))
			pipe.LTrim(ctx, b.historyKey(shard), -samplesKept, -1)
			pipe.Expire(ctx, b.historyKey(shard), samplesKept*SampleEvery)
		}
	}
	_, err := pipe.Exec(ctx)
	return failed("publish a report in Redis", err)
}

// Reports returns the last report of each shard. Where there is none, At is 0.
func (b *Coord) Reports(ctx context.Context, shards []Shard) ([]Report, error) {
	texts := askEach(ctx, b.rdb, shards, func(pipe redis.Pipeliner, s Shard) *redis.StringCmd { return pipe.Get(ctx, b.reportKey(s)) })
	reports := make([]Report, len(shards))
	for i, text := range texts {
		reports[i].Shard = shards[i]
		if _, err := getJSON(text, &reports[i]); err != nil {
			return nil, err
		}
	}
	return reports, nil
}

// Histories returns the samples of each shard, oldest first.
func (b *Coord) Histories(ctx context.Context, shards []Shard) ([][]Sample, error) {
	lists := askEach(ctx, b.rdb, shards, func(pipe redis.Pipeliner, s Shard) *redis.StringSliceCmd {
		return pipe.LRange(ctx, b.historyKey(s), 0, -1)
	})
	histories := make([][]Sample, len(shards))
	for i, list := range lists {
		if list.Err() != nil {
			return nil, failed("read histories in Redis", list.Err())
		}
		for _, text := range list.Val() {
			var sample Sample
			if json.Unmarshal([]byte(text), &sample) == nil {
				histories[i] = append(histories[i], sample)
			}
		}
	}
	return histories, nil
}

// ShardsOf returns the shards of a list that is split into count.
func ShardsOf(list string, count int) []Shard {
	shards := make([]Shard, max(1, count))
	for i := range shards {
		shards[i] = Shard{List: list, Index: i}
	}
	return shards
}
