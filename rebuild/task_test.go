package rebuild_test

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

const moment = 1_000_000

func TestTaskIsSmall(t *testing.T) {
	require.LessOrEqual(t, int(unsafe.Sizeof(rebuild.Task{})), 40)
}

func TestSetbacksBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		result  rebuild.Result
		longest []int64 // each pause is up to a quarter shorter
	}{
		"lost":   {rebuild.Result{Outcome: policy.Retry}, []int64{0, 0, 0, 100, 200, 400, 800, 1000, 1000}},
		"outage": {rebuild.Result{Outcome: policy.Failed, Transient: true}, []int64{500, 1000, 2000, 4000, 4000}},
		"bad id": {rebuild.Result{Outcome: policy.Failed}, []int64{1000, 2000, 4000, 8000, 16_000, 32_000, 60_000, 60_000}},
	} {
		task := rebuild.Task{Mode: policy.Reload}
		for _, longest := range c.longest {
			task.Advance(&policy.Key{}, &c.result, 1, moment)
			require.InDelta(t, longest*7/8, task.Due-moment, float64(longest)/8+1, name)
		}
		require.Equal(t, policy.Reload, task.Mode, "%s: the reload is still owed", name)
		task.Advance(&policy.Key{}, &rebuild.Result{Outcome: policy.Changed}, 1, moment)
		require.True(t, task.Mode == policy.IfDue && task.Failures() == 0 && !task.Lost(), name)
	}
}

func TestTimeoutsShrinkTheBatchToOne(t *testing.T) {
	var task rebuild.Task
	var sizes []int
	for size := 1000; len(sizes) < 6; size = task.BatchLimit() {
		task.Advance(&policy.Key{}, &rebuild.Result{Outcome: policy.Failed, Transient: true, Err: load.ErrTimeout}, size, moment)
		sizes = append(sizes, task.BatchLimit())
	}
	require.Equal(t, []int{128, 32, 8, 2, 1, 1}, sizes)
	task.Advance(&policy.Key{}, &rebuild.Result{Outcome: policy.Failed, Transient: true, Err: errors.ErrUnsupported}, 1, moment)
	require.Zero(t, task.BatchLimit())
}
