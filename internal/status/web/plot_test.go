package web

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/coord"
)

func TestPlotSumsShardsAndLeavesGaps(t *testing.T) {
	const now = 1_000_000
	at := func(samplesAgo int64) int64 { return now - samplesAgo*coord.SampleEvery.Milliseconds() }
	got := plot([][]coord.Sample{{
		{At: at(150), Rate: 900, Keys: 50}, // too old
		{At: at(2), Rate: 10, Keys: 50, Stale: 50},
		{At: at(1), Rate: 10, Keys: 50}, // the other shard had no runner
		{At: at(0), Rate: 5, Keys: 500_000, Stale: 1},
		{At: at(0), Rate: 5, Keys: 500_000}, // sampled again by the next runner
	}, {
		{At: at(2), Rate: 10, Keys: 50},
		{At: at(0), Rate: 5, Keys: 500_000},
	}}, now)
	require.Equal(t, &plots{
		Rate:  "M117 30v-30h1V30zM119 30v-15h1V30z",
		Fresh: "M117 30v-15h1V30zM119 30v-27h1V30z",
		Stale: "M117 0v15h1V0zM119 0v3h1V0z",
		Peak:  "20", Worst: "50%",
	}, got)
}
