package scheduler

import (
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jonboulle/clockwork"
)

// newTicks returns a gocron scheduler whose jobs never overlap themselves.
func newTicks(clock clockwork.Clock) (gocron.Scheduler, error) {
	return gocron.NewScheduler(gocron.WithClock(steadyClock{clock, clock.Now()}), gocron.WithStopTimeout(time.Minute),
		gocron.WithGlobalJobOptions(gocron.WithSingletonMode(gocron.LimitModeReschedule)))
}

// steadyClock ignores steps of the wall clock. gocron drops the monotonic
// reading, so a step back would stop the ticks for as long.
type steadyClock struct {
	clockwork.Clock
	start time.Time
}

func (c steadyClock) Now() time.Time { return c.start.Add(c.Since(c.start)) }
