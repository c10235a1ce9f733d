package bench

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const expiryBucket = 125 * time.Millisecond

// expiryStyles stay apart for colour-blind readers.
var expiryStyles = map[string]struct {
	label string
	color color.RGBA
}{
	"ttl":      {"plain TTL", color.RGBA{0xd5, 0x5e, 0x00, 0xff}},
	"sturdyc":  {"sturdyc", color.RGBA{0x99, 0x99, 0x99, 0xff}},
	"preheatd": {"client + preheatd", color.RGBA{0x00, 0x72, 0xb2, 0xff}},
}

func plotExpiry(path string, results []expiryResult) error {
	latency, queries := plot.New(), plot.New()
	latency.Title.Text = fmt.Sprintf("%d keys with a TTL of %v, %d reads a second, 5 ms a query", expiryKeys, expiryTTL, expiryRate)
	latency.Y.Label.Text, queries.Y.Label.Text = "read p99 (ms)", "database queries a second"
	queries.X.Label.Text = "seconds"
	queries.Legend.Top, queries.Legend.Left, queries.Legend.Padding = true, true, 3
	for _, result := range results {
		p99, err := expiryLine(result.rival, result.reads, func(micros []float64) float64 { return quantile(micros, 0.99) / 1000 })
		if err != nil {
			return err
		}
		rate, err := expiryLine(result.rival, result.loads, func(loads []float64) float64 { return float64(len(loads)) / expiryBucket.Seconds() })
		if err != nil {
			return err
		}
		latency.Add(p99)
		queries.Add(rate)
		queries.Legend.Add(expiryStyles[result.rival].label, rate)
	}
	latency.Y.Min, queries.Y.Min = 0, 0

	canvas := vgsvg.New(22*vg.Centimeter, 14*vg.Centimeter)
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	const margin = 3 * vg.Millimeter
	panels := plot.Align([][]*plot.Plot{{latency}, {queries}},
		draw.Tiles{Rows: 2, Cols: 1, PadY: margin, PadTop: margin, PadBottom: margin, PadLeft: margin, PadRight: margin}, page)
	latency.Draw(panels[0][0])
	queries.Draw(panels[1][0])
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}

func expiryLine(rival string, events []expiryEvent, summary func([]float64) float64) (*plotter.Line, error) {
	buckets := make([][]float64, expiryRun/expiryBucket)
	for _, event := range events {
		i := min(int(event.at/expiryBucket), len(buckets)-1)
		buckets[i] = append(buckets[i], event.value)
	}
	points := make(plotter.XYs, len(buckets))
	for i, values := range buckets {
		points[i] = plotter.XY{X: (float64(i) + 0.5) * expiryBucket.Seconds(), Y: summary(values)}
	}
	line, err := plotter.NewLine(points)
	if err != nil {
		return nil, err
	}
	line.Color, line.Width = expiryStyles[rival].color, 1.5
	return line, nil
}
