package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/preheatd/preheatd/internal/plain"
)

const (
	barEvery  = 100 * time.Millisecond
	lineEvery = 2 * time.Second
)

// progress shows on standard error how far a command has got: as a bar on a
// terminal, and otherwise as lines. The work only stores numbers.
type progress struct {
	done, pending atomic.Int64

	total       int64
	label       string
	awaited     string // what the pending keys wait for
	began       time.Time
	quit, ended chan struct{}
}

func startProgress(list, doing, awaited string, total int) *progress {
	p := &progress{
		total: int64(total), label: plain.Line(list) + ": " + doing, awaited: awaited,
		began: time.Now(), quit: make(chan struct{}), ended: make(chan struct{}),
	}
	go func() {
		defer close(p.ended)
		if term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" {
			p.drawBar()
		} else {
			fmt.Fprintln(os.Stderr, p.label, counted(total, "key"))
			p.every(lineEvery, p.writeLine)
		}
	}()
	return p
}

func (p *progress) set(done int) { p.done.Store(int64(done)) }

func (p *progress) setWithPending(done, pending int) {
	p.set(done)
	p.pending.Store(int64(pending))
}

// lastStage describes the time after every key has had its first turn.
func (p *progress) lastStage() string {
	return fmt.Sprintf("%s: %s %s", p.label, counted(int(p.pending.Load()), "key"), p.awaited)
}

// stop returns the time taken.
func (p *progress) stop() time.Duration {
	close(p.quit)
	<-p.ended
	return time.Since(p.began)
}

func (p *progress) every(interval time.Duration, show func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			show()
		case <-p.quit:
			return
		}
	}
}

func (p *progress) writeLine() {
	done := p.done.Load()
	if done >= p.total && p.pending.Load() > 0 {
		fmt.Fprintln(os.Stderr, p.lastStage())
		return
	}
	rate := float64(done) / time.Since(p.began).Seconds()
	line := fmt.Sprintf("%s %d of %d keys, %.0f keys/s", p.label, done, p.total, rate)
	if done > 0 && done < p.total {
		line += ", ETA " + roughly(max(time.Second, time.Duration(float64(p.total-done)/rate*float64(time.Second))))
	}
	fmt.Fprintln(os.Stderr, line)
}

// drawBar ignores errors: a bar that cannot be drawn is no reason to stop.
func (p *progress) drawBar() {
	const clearLine = "\r\x1b[2K"
	defer fmt.Fprint(os.Stderr, clearLine)
	bar := progressbar.NewOptions64(max(1, p.total),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(plain.Brief(p.label, 24)),
		progressbar.OptionSetWidth(12), progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("keys"))
	p.every(barEvery, func() {
		if done := p.done.Load(); done < p.total {
			_ = bar.Set64(done)
		} else if p.pending.Load() > 0 {
			fmt.Fprint(os.Stderr, clearLine, p.lastStage())
		}
	})
}
