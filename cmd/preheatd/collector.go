package main

import (
	"os"
	"runtime/debug"
	"time"
)

// A large heap is mostly tables without pointers, so collecting it often is cheap. A
// small one would be collected every few batches, so untouched ballast spaces that out.
const (
	ballastBytes             = 64 << 20
	busyPercent, idlePercent = 50, 10
)

// collectAt sets the default of GOGC.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// collectCloselyWhenIdle keeps a daemon small, except for a while after each large load.
func collectCloselyWhenIdle() (noteLoad func(rows int)) {
	const largeLoad, busyFor = 250, 3 * time.Second
	idle := time.AfterFunc(0, func() { collectAt(idlePercent) })
	return func(rows int) {
		if rows >= largeLoad && !idle.Reset(busyFor) {
			collectAt(busyPercent)
		}
	}
}
