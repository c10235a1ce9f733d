// Package metrics exports a replica's state to Prometheus: per list, never per key.
package metrics

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/internal/status"
	"github.com/preheatd/preheatd/rebuild"
	"github.com/preheatd/preheatd/scheduler"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("preheatd_"+name, help, labels, nil)
}

// Every replica exports these.
var (
	buildInfo = describe("build_info", "Always 1, labelled with the release.", "version")
	serverUp  = describe("server_up", "Whether the server has answered this replica within the last few ticks.", "server")
	paused    = describe("list_paused", "Whether the list is paused. Every registered list has this series.", "list")
	shards    = describe("list_shards", "How many locks the list has.", "list")
	locksHeld = describe("list_locks_held", "How many of the list's locks this replica holds.", "list")
	refreshes = describe("refreshes_total", "Keys that this replica's batches have dealt with, by outcome.", "list", "outcome")
	following = describe("list_following", "Whether commits are arriving for an unpaused list with follow.", "list")
)

// Only a list's runners export these, each for its own shards.
var (
	keys        = describe("keys", "Registered keys.", "list")
	missing     = describe("keys_missing", "Keys that are absent from Redis, and not known to have no row.", "list")
	overdue     = describe("keys_overdue", "Keys that are past their logical expiry.", "list")
	foreign     = describe("keys_foreign", "Keys that hold a value of another format, and are left alone.", "list")
	failing     = describe("keys_failing", "Keys whose last refresh failed.", "list")
	ahead       = describe("keys_ahead", "Keys that hold a counter which is ahead of the database.", "list")
	backlog     = describe("keys_backlog", "Keys that are due, and waiting or under way.", "list")
	broken      = describe("list_broken", "Whether the list cannot work until someone changes something.", "list")
	throttled   = describe("list_throttled", "Whether max_keys_per_second is holding back due keys.", "list")
	lastSuccess = describe("last_success_timestamp_seconds", "When a key of the list was last refreshed, or 0.", "list")
)

const redisTimeout = time.Second

// Metrics is the collector of one replica.
type Metrics struct {
	version string
	replica func() *scheduler.Scheduler

	mu      sync.Mutex
	batches map[string]*batchMetrics
}

// batchMetrics is what this replica's batches have done for one list.
type batchMetrics struct {
	outcomes [len(policy.Counts{})]atomic.Int64
	loadTime prometheus.Histogram
}

func newBatchMetrics(list string) *batchMetrics {
	return &batchMetrics{loadTime: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:        "preheatd_load_duration_seconds",
		Help:        "Time that a batch spent on the list's query.",
		ConstLabels: prometheus.Labels{"list": list},
		Buckets:     []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10},
	})}
}

// New returns the metrics of a replica, which is nil until it has reached its servers.
func New(version string, replica func() *scheduler.Scheduler) *Metrics {
	return &Metrics{version: version, replica: replica, batches: map[string]*batchMetrics{}}
}

// Handler serves the metrics, with those of the Go runtime and the process.
func (m *Metrics) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// Observe counts a batch.
func (m *Metrics) Observe(list string, batch *rebuild.Batch) {
	m.mu.Lock()
	if m.batches[list] == nil {
		m.track(m.replica().View().Lists)
	}
	b := m.batches[list]
	m.mu.Unlock()
	if b == nil { // the list has just been removed
		return
	}
	for outcome, count := range batch.Counts() {
		b.outcomes[outcome].Add(int64(count))
	}
	if batch.LoadTime > 0 {
		b.loadTime.Observe(batch.LoadTime.Seconds())
	}
}

// track keeps batch metrics for each of the lists, and for no other. The caller holds mu.
func (m *Metrics) track(lists []hotkeys.List) {
	kept := make(map[string]*batchMetrics, len(lists))
	for _, list := range lists {
		if kept[list.Name] = m.batches[list.Name]; kept[list.Name] == nil {
			kept[list.Name] = newBatchMetrics(list.Name)
		}
	}
	m.batches = kept
}

// Describe sends nothing, as the series come and go with the lists.
func (m *Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect sends the replica's present state.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	var view scheduler.View
	replica := m.replica()
	m.mu.Lock()
	if replica != nil {
		view = replica.View()
	}
	m.track(view.Lists)
	batches := m.batches // track replaces the map, and never changes one
	m.mu.Unlock()

	gauge := func(desc *prometheus.Desc, label string, value float64) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, label)
	}
	gauge(buildInfo, m.version, 1)
	gauge(serverUp, "postgres", oneIf(view.PostgresUp))
	gauge(serverUp, "redis", oneIf(view.RedisUp))

	held := map[string][]coord.Report{}
	for _, report := range view.Reports {
		held[report.List] = append(held[report.List], report)
	}
	followReport := sync.OnceValue(func() coord.FollowReport { return readFollowReport(replica, view) })
	for _, list := range view.Lists {
		name := list.Name
		out <- batches[name].loadTime
		for outcome := range batches[name].outcomes {
			count := float64(batches[name].outcomes[outcome].Load())
			out <- prometheus.MustNewConstMetric(refreshes, prometheus.CounterValue, count, name, policy.Outcome(outcome).String())
		}
		gauge(paused, name, oneIf(list.Paused))
		gauge(shards, name, float64(list.Shards))
		gauge(locksHeld, name, float64(len(held[name])))
		if status.WantsFollowing(list) {
			followed, _ := followReport().Following(name, replica.Engine.Store.EstimateNow())
			gauge(following, name, oneIf(followed))
		}
		if len(held[name]) == 0 {
			continue
		}
		sum := status.Sum(held[name])
		gauge(keys, name, float64(sum.Keys))
		gauge(missing, name, float64(sum.Missing))
		gauge(overdue, name, float64(sum.Overdue))
		gauge(foreign, name, float64(sum.Foreign))
		gauge(failing, name, float64(sum.Failing))
		gauge(ahead, name, float64(sum.Ahead))
		gauge(backlog, name, float64(sum.Backlog))
		gauge(broken, name, oneIf(sum.Broken != ""))
		gauge(throttled, name, oneIf(sum.Throttled))
		gauge(lastSuccess, name, float64(sum.LastSuccess)/1000)
	}
}

// readFollowReport returns an empty report while Redis is down, when no commit can reach it.
func readFollowReport(replica *scheduler.Scheduler, view scheduler.View) (report coord.FollowReport) {
	if view.RedisUp {
		ctx, cancel := context.WithTimeout(context.Background(), redisTimeout)
		defer cancel()
		report, _ = replica.Engine.Coord.FollowReport(ctx)
	}
	return report
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
