package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/preheatd/preheatd/internal/pause"
)

const (
	panelEvery  = 500 * time.Millisecond
	chartPoints = 44
)

// watch keeps the live panel up to date until ctx ends.
func (d *demo) watch(ctx context.Context) {
	defer d.view.show(nil)
	var history []Figures
	last, err := d.totals(ctx)
	for err == nil && pause.For(ctx, panelEvery) == nil {
		now, err := d.totals(ctx)
		if err != nil {
			return // the scene meets the same error, and reports it
		}
		history = append(history[max(0, len(history)-chartPoints+1):], now.since(last, d.app.panelAge.Swap(0)))
		last = now
		report, _ := d.report(ctx) // without one, no replica is shown as the runner
		d.view.show(d.panel(history, report.Runner))
	}
}

func (d *demo) panel(history []Figures, runner string) []string {
	row := func(label, format string, fullScale float64, figure func(Figures) float64) string {
		values := make([]float64, len(history))
		for i, f := range history {
			values[i] = figure(f)
		}
		return fmt.Sprintf("  %-17s %10s  %s", label, fmt.Sprintf(format, values[len(values)-1]), chart(values, fullScale))
	}
	lines := []string{
		"",
		"  " + strings.Repeat("─", 30+chartPoints),
		row("Hit rate", "%.1f %%", 100, Figures.hitPercent),
		row("Oldest data read", "%.1f s", ttl.Seconds(), func(f Figures) float64 { return f.OldestSeconds }),
		row("Postgres queries", "%.0f /s", 1, func(f Figures) float64 { return f.perSecond(f.Queries) }),
		fmt.Sprintf("  %-17s %s", "Replicas", d.describeReplicas(runner)),
	}
	if page := d.statusPage(); page != "" {
		lines = append(lines, fmt.Sprintf("  %-17s %s", "Status page", page))
	}
	return lines
}

func (d *demo) describeReplicas(runner string) string {
	var states []string
	for name, replica := range d.started {
		switch {
		case !replica.Running():
			states = append(states, name+" is dead")
		case name == runner:
			states = append(states, name+" runs the list")
		default:
			states = append(states, name+" stands by")
		}
	}
	return cmp.Or(strings.Join(states, ", "), "none yet")
}

// chart draws values as bars from zero to fullScale, or to the highest if that is more.
func chart(values []float64, fullScale float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	fullScale = max(fullScale, slices.Max(values))
	var drawn strings.Builder
	for _, value := range values {
		drawn.WriteRune(bars[int(max(0, value)/fullScale*float64(len(bars)-1))])
	}
	return drawn.String()
}
