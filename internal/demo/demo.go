// Package demo shows preheatd at work: real replicas and a small application on
// throwaway servers, in scenes that each check what they promise.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
	"github.com/preheatd/preheatd/internal/pause"
)

// Report is what the demo measured.
type Report struct {
	Scenes []Scene `json:"scenes"`
	OK     bool    `json:"ok"`
}

// Scene is what one scene measured.
type Scene struct {
	Name string `json:"name"`
	Figures
	// WaitSeconds is how long the awaited event took: a takeover, a refill, or the median commit's arrival.
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
	Outcome     string  `json:"outcome"`
	OK          bool    `json:"ok"`
}

// Run plays the scenes on out, with binary as preheatd. It stops at the first
// scene that fails, and leaves no process or file behind.
func Run(ctx context.Context, binary string, out *os.File) (report Report, err error) {
	if err := throwaway.ForgetUserServers(); err != nil {
		return report, err
	}
	v := newView(out)
	v.say("preheatd keeps hot Redis keys warm from Postgres. This demo takes about 40 seconds, " +
		"runs on a Postgres and a Redis of its own, and measures every figure.")
	d := &demo{binary: binary, view: v, began: time.Now()}
	defer func() { err = errors.Join(err, d.close()) }()
	if err := d.open(ctx); err != nil {
		return report, err
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for range readers {
		background.Go(func() { d.app.read(ctx) })
	}
	if v.live {
		background.Go(func() { d.watch(ctx) })
	}

	for i, script := range scripts {
		v.heading(fmt.Sprintf("%d/%d  %s", i+1, len(scripts), script.title))
		err := d.play(ctx, script)
		report.Scenes = append(report.Scenes, d.scene)
		if ctx.Err() != nil {
			return report, ctx.Err()
		}
		v.outcome(d.scene)
		if err != nil {
			return report, fmt.Errorf("the scene %q did not turn out as promised: %w", script.title, err)
		}
		if v.live { // time to read the outcome
			if err := pause.For(ctx, readingTime); err != nil {
				return report, err
			}
		}
	}
	report.OK = true
	return report, nil
}

// play plays one scene, and leaves what it measured in d.scene.
func (d *demo) play(ctx context.Context, script script) (err error) {
	d.scene = Scene{Name: script.name}
	if err = d.beginMeasuring(ctx); err == nil {
		d.scene.Outcome, err = script.play(d, ctx)
	}
	d.scene.OK = err == nil
	if err != nil {
		d.scene.Outcome = err.Error()
	}
	return err
}

func (d *demo) beginMeasuring(ctx context.Context) (err error) {
	d.app.sceneAge.Store(0)
	d.from, err = d.totals(ctx)
	return err
}

// measure lets the readers go on for a while, and then takes the scene's figures.
func (d *demo) measure(ctx context.Context, after time.Duration) error {
	if err := pause.For(ctx, after); err != nil {
		return err
	}
	to, err := d.totals(ctx)
	if err != nil {
		return err
	}
	d.scene.Figures = to.since(d.from, d.app.sceneAge.Load())
	if failure := d.app.failure.Load(); failure != nil {
		return fmt.Errorf("a read failed: %w", *failure)
	}
	return nil
}

// patience is far more than any wait needs, so that a busy machine fails no scene.
const patience = 20 * time.Second

// await returns once a condition holds.
func await(ctx context.Context, what string, holds func() (bool, error)) error {
	for began := time.Now(); time.Since(began) < patience; {
		if done, err := holds(); done || err != nil {
			return err
		}
		// The pause grows with the wait, so it adds about a twentieth to the figure.
		if err := pause.For(ctx, time.Since(began)/20); err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %v for %s", patience, what)
}
