package scheduler

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const warnEvery = 10 * time.Second

// warnings logs each kind of trouble when it begins, and then only now and then.
type warnings struct {
	log       *zap.Logger
	throttles sync.Map // by message
}

// note is silent once ctx has ended, since stopping is then the cause.
func (w *warnings) note(ctx context.Context, message string, err error, fields ...zap.Field) {
	if ctx.Err() == nil {
		throttle, _ := w.throttles.LoadOrStore(message, &rate.Sometimes{Interval: warnEvery})
		throttle.(*rate.Sometimes).Do(func() { w.log.Warn(message, append(fields, zap.Error(err))...) })
	}
}
