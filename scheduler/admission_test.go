package scheduler

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSlowWorkKeepsItsPlaceAndStuckWorkDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmission(10)
		defer a.enter(t.Context(), 9)()
		for range 10 {
			leave := a.enter(t.Context(), 1)
			time.Sleep(admissionPatience * 3 / 10)
			leave()
		}
		synctest.Wait()
		require.False(t, a.keys.TryAcquire(2), "other work has kept finishing")

		began := time.Now()
		a.enter(t.Context(), 10)()
		require.LessOrEqual(t, time.Since(began), 2*admissionPatience)
	})
}
