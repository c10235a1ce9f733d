// Package pause waits in a way that a context can end.
package pause

import (
	"context"
	"time"
)

// For waits that long. If ctx has ended by then, it returns the cause at once.
func For(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
