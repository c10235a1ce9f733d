package coord

import (
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/internal/pause"
)

//go:embed cap.lua
var capSource string

var capScript = redis.NewScript(capSource)

// bookingHorizon is how far ahead a cap can be booked, and so the most that is
// wasted when a process dies with bookings.
const bookingHorizon = time.Second

// AwaitCap waits until the list may load that many keys. Every process books on
// the same cap, on Redis's clock, and unused time is not saved up for a burst.
func (b *Coord) AwaitCap(ctx context.Context, list string, keys, perSecond int) (waited time.Duration, err error) {
	length := time.Duration(keys) * time.Second / time.Duration(perSecond)
	for booked := false; !booked; {
		micros, err := capScript.Run(ctx, b.rdb, []string{b.capKey(list)}, length.Microseconds(), bookingHorizon.Microseconds()).Int64()
		if err != nil {
			return waited, fmt.Errorf("book on the load cap in Redis: %w", err)
		}
		wait := time.Duration(micros) * time.Microsecond
		if booked = wait <= bookingHorizon; !booked {
			wait -= rand.N(bookingHorizon) // at random, so that no caller always loses
		}
		if err := pause.For(ctx, wait); err != nil {
			return waited, err
		}
		waited += wait
	}
	return waited, nil
}
