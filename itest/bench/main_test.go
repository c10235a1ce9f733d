// Package bench measures preheatd beside its rivals on real servers. Each
// benchmark runs them in turn for several rounds, so only its ratios carry
// over to another machine. Run them with make bench.
package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func median(values []float64) float64 { return quantile(values, 0.5) }

// quantile is 0 for no values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

// medianRatio pairs the rounds, so that a slow moment of the machine hits both sides.
func medianRatio(ours, theirs []float64) float64 {
	ratios := make([]float64, len(ours))
	for i := range ratios {
		ratios[i] = ours[i] / theirs[i]
	}
	return median(ratios)
}

// inTurn measures each contender once a round, and returns the rates of each.
func inTurn(rounds int, contenders ...func() float64) [][]float64 {
	rates := make([][]float64, len(contenders))
	for range rounds {
		for i, contender := range contenders {
			rates[i] = append(rates[i], contender())
		}
	}
	return rates
}

// rate runs work on that many keys, and returns keys a second.
func rate(keys int, work func()) float64 {
	began := time.Now()
	work()
	return float64(keys) / time.Since(began).Seconds()
}

func medianMillis(runs int, work func()) float64 {
	return median(inTurn(runs, func() float64 { return 1000 / rate(1, work) })[0])
}
