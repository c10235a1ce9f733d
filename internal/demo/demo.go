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
	s := &stage{binary: binary, view: v}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.open(ctx); err != nil {
		return report, err
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for range readers {
		background.Go(func() { s.app.read(ctx) })
	}
	if v.live {
		background.Go(func() { s.watch(ctx) })
	}

	for i, script := range scripts {
		v.heading(fmt.Sprintf("%d/%d  %s", i+1, len(scripts), script.title))
		t := &take{stage: s, scene: Scene{Name: script.name}}
		err := t.play(ctx, script)
		report.Scenes = append(report.Scenes, t.scene)
		if ctx.Err() != nil {
			return report, ctx.Err()
		}
		v.outcome(t.scene)
		if err != nil {
			return report, fmt.Errorf("the scene %q did not turn out as promised: %w", script.title, err)
		}
		if v.live { // time to read the outcome
			if err := pause.For(ctx, breath); err != nil {
				return report, err
			}
		}
	}
	report.OK = true
	return report, nil
}

// take is one scene being played.
type take struct {
	*stage
	scene Scene
	from  reading
}

func (t *take) play(ctx context.Context, script script) (err error) {
	if err = t.beginMeasuring(ctx); err == nil {
		t.scene.Outcome, err = script.play(t, ctx)
	}
	t.scene.OK = err == nil
	if err != nil {
		t.scene.Outcome = err.Error()
	}
	return err
}

func (t *take) beginMeasuring(ctx context.Context) (err error) {
	t.app.sceneAge.Store(0)
	t.from, err = t.reading(ctx)
	return err
}

// measure lets the readers go on for a while, and then takes the scene's figures.
func (t *take) measure(ctx context.Context, after time.Duration) error {
	if err := pause.For(ctx, after); err != nil {
		return err
	}
	to, err := t.reading(ctx)
	if err != nil {
		return err
	}
	t.scene.Figures = to.since(t.from, t.app.sceneAge.Load())
	if failure := t.app.failure.Load(); failure != nil {
		return fmt.Errorf("a read failed: %w", *failure)
	}
	return nil
}

// patience is far more than any wait needs, so that a busy machine fails no scene.
const patience = 20 * time.Second

// await returns how long it took for a condition to hold.
func await(ctx context.Context, what string, holds func() (bool, error)) (time.Duration, error) {
	for began := time.Now(); time.Since(began) < patience; {
		if done, err := holds(); done || err != nil {
			return time.Since(began), err
		}
		// The pause grows with the wait, so it adds about a twentieth to the figure.
		if err := pause.For(ctx, time.Since(began)/20); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("waited %v for %s", patience, what)
}
