package web

import (
	"fmt"
	"strings"

	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/status"
)

// A plot has one unit of width for each sample. page.html's viewBox agrees.
const (
	plotWidth, plotHeight = 120, 30
	// leastBar keeps one stale key in a million visible.
	leastBar = 3
)

// plots is a list's last ten minutes, as SVG paths of bars. A time without a runner has no bar.
type plots struct {
	Rate, Fresh, Stale string
	Peak, Worst        string
}

// plot draws the sum of the shards' histories, at the times for which all have a sample.
func plot(histories [][]coord.Sample, now int64) *plots {
	var sums [plotWidth]coord.Sample
	var shards [plotWidth]int
	every := coord.SampleEvery.Milliseconds()
	for _, history := range histories {
		last := int64(-1)
		for _, sample := range history {
			// After a handover, two runners may each have sampled one time.
			if x := plotWidth - 1 - (now/every - sample.At/every); x > last && x < plotWidth {
				sums[x].Rate += sample.Rate
				sums[x].Keys += sample.Keys
				sums[x].Stale += sample.Stale
				shards[x]++
				last = x
			}
		}
	}
	var peak, worst float64
	for _, sum := range sums {
		peak = max(peak, sum.Rate)
	}
	var rate, fresh, stale strings.Builder
	for x, sum := range sums {
		if shards[x] < len(histories) || sum.Keys == 0 {
			continue
		}
		if sum.Rate > 0 {
			bar(&rate, x, plotHeight, -max(1, plotHeight*sum.Rate/peak))
		}
		var height float64
		if sum.Stale > 0 {
			share := float64(sum.Stale) / float64(sum.Keys)
			worst, height = max(worst, share), max(leastBar, plotHeight*share)
			bar(&stale, x, 0, height)
		}
		bar(&fresh, x, plotHeight, height-plotHeight)
	}
	return &plots{
		Rate: rate.String(), Fresh: fresh.String(), Stale: stale.String(),
		Peak: status.Rate(peak), Worst: fmt.Sprintf("%.3g%%", 100*worst),
	}
}

func bar(path *strings.Builder, x, from int, length float64) {
	fmt.Fprintf(path, "M%d %dv%.3gh1V%[2]dz", x, from, length)
}
