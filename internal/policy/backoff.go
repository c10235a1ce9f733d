package policy

import (
	"math/rand/v2"
	"time"
)

// Backoff is a pause that doubles with each failure in a row, from First up to Longest.
type Backoff struct{ First, Longest time.Duration }

// After returns the pause after that many failures. Up to a quarter is taken off
// at random, which parts those who failed together.
func (b Backoff) After(failures int) time.Duration {
	pause := min(b.First<<min(failures-1, 16), b.Longest)
	return pause - rand.N(pause/4)
}
