package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

var refreshes = describe("refreshes_total", "Keys that this replica's batches have dealt with, by outcome.", "list", "outcome")

// tally is what this replica's batches have done for one list.
type tally struct {
	list     string
	outcomes [len(policy.Counts{})]atomic.Int64
	loadTime prometheus.Histogram
}

func newTally(list string) *tally {
	return &tally{list: list, loadTime: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:        "preheatd_load_duration_seconds",
		Help:        "Time that a batch spent on the list's query.",
		ConstLabels: prometheus.Labels{"list": list},
		Buckets:     []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10},
	})}
}

func (t *tally) add(batch *rebuild.Batch) {
	for outcome, count := range batch.Counts() {
		t.outcomes[outcome].Add(int64(count))
	}
	if batch.LoadTime > 0 {
		t.loadTime.Observe(batch.LoadTime.Seconds())
	}
}

func (t *tally) collect(out chan<- prometheus.Metric) {
	for outcome := range t.outcomes {
		count := float64(t.outcomes[outcome].Load())
		out <- prometheus.MustNewConstMetric(refreshes, prometheus.CounterValue, count, t.list, policy.Outcome(outcome).String())
	}
	out <- t.loadTime
}
