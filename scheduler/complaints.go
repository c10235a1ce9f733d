package scheduler

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

const complainEvery = 10 * time.Second

// complaints logs each kind of trouble when it begins, and then only now and then.
type complaints struct {
	log  *zap.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

func newComplaints(log *zap.Logger) *complaints {
	return &complaints{log: log, last: map[string]time.Time{}}
}

// note is silent once ctx has ended, since stopping is then the cause.
func (c *complaints) note(ctx context.Context, message string, err error, fields ...zap.Field) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil && time.Since(c.last[message]) > complainEvery {
		c.last[message] = time.Now()
		c.log.Warn(message, append(fields, zap.Error(err))...)
	}
}
