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
	done, total, settling atomic.Int64

	label       string
	began       time.Time
	quit, ended chan struct{}
}

func startProgress(list, doing string, total int) *progress {
	p := &progress{label: plain.Line(list) + ": " + doing, began: time.Now(), quit: make(chan struct{}), ended: make(chan struct{})}
	p.total.Store(int64(total))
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
	done, total := p.done.Load(), p.total.Load()
	rate := float64(done) / time.Since(p.began).Seconds()
	line := fmt.Sprintf("%s %d of %d keys, %.0f keys/s", p.label, done, total, rate)
	if done > 0 && done < total {
		line += ", ETA " + roughly(max(time.Second, time.Duration(float64(total-done)/rate*float64(time.Second))))
	}
	if settling := p.settling.Load(); settling > 0 {
		line += fmt.Sprintf(", %d fills to settle", settling)
	}
	fmt.Fprintln(os.Stderr, line)
}

// drawBar ignores errors: a bar that cannot be drawn is no reason to stop.
func (p *progress) drawBar() {
	const clearLine = "\r\x1b[2K"
	defer fmt.Fprint(os.Stderr, clearLine)
	bar := progressbar.NewOptions64(max(1, p.total.Load()),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(plain.Brief(p.label, 24)),
		progressbar.OptionSetWidth(12), progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("keys"))
	p.every(barEvery, func() {
		switch done, total, settling := p.done.Load(), p.total.Load(), p.settling.Load(); {
		case done < total: // a full bar would draw no more, and the total may yet grow
			if total != bar.GetMax64() {
				bar.ChangeMax64(total)
			}
			_ = bar.Set64(done)
		case settling > 0:
			fmt.Fprintf(os.Stderr, "%s%s done; %d fills to settle", clearLine, p.label, settling)
		}
	})
}
