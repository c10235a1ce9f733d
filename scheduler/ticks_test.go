package scheduler

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"
)

// steppedClock is a wall clock that can be set back, while intervals stay true.
type steppedClock struct {
	clockwork.Clock
	back atomic.Int64
}

func (c *steppedClock) Now() time.Time { return c.Clock.Now().Add(-time.Duration(c.back.Load())) }

func TestTicksGoOnWhenTheClockIsSetBack(t *testing.T) {
	clock := &steppedClock{Clock: clockwork.NewRealClock()}
	cron, err := newTicks(clock)
	require.NoError(t, err)
	var ticks atomic.Int64
	_, err = cron.NewJob(gocron.DurationJob(10*time.Millisecond), gocron.NewTask(func() {
		clock.back.Store(int64(time.Hour))
		ticks.Add(1)
	}))
	require.NoError(t, err)
	cron.Start()
	defer func() { require.NoError(t, cron.Shutdown()) }()
	require.Eventually(t, func() bool { return ticks.Load() >= 5 }, 10*time.Second, 10*time.Millisecond)
}
