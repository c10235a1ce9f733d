package scheduler

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

const moment, settlePatience = 1_000_000, 7000

const later = moment + 5000

// observed is the task of a raw key that has that Redis expiry.
func observed(expireAt, due int64) rebuild.Task {
	rules, _ := rebuild.RulesOf(hotkeys.List{Format: "raw", TTL: time.Hour}) // those are valid
	key, task := rules.Classify("key", casscript.Snapshot{ExpireAt: expireAt}), rebuild.Task{Due: due}
	task.Observe(&key, moment)
	return task
}

func failed(task rebuild.Task, times int, transient bool) rebuild.Task {
	due := task.Due
	for range times {
		task.Advance(&policy.Key{}, &rebuild.Result{Outcome: policy.Failed, Transient: transient}, 1, moment)
	}
	task.Due = due
	return task
}

var (
	absentTask = observed(casscript.Absent, moment)
	dueTask    = observed(casscript.NoExpiry, moment)
	freshTask  = observed(casscript.NoExpiry, later)
	fillTask   = observed((moment/casscript.FillGrain+1)*casscript.FillGrain, moment)
)

func toBeReloaded() rebuild.Task {
	task := freshTask
	task.Mode = policy.Reload
	return task
}

func tableOf(t *testing.T, tasks ...rebuild.Task) *table {
	names := make([]string, len(tasks))
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	ids, err := hotkeys.IDSetOf(names...)
	require.NoError(t, err)
	keys := &table{ids: ids, tasks: tasks, places: make([]place, len(tasks))}
	keys.scan(moment)
	return keys
}

// drain returns the order in which batches of one take the keys.
func drain(keys *table, now int64) (order []int32) {
	for {
		batch := keys.nextBatch(1, math.MaxInt, now, settlePatience)
		if len(batch) == 0 {
			return order
		}
		order = append(order, batch...)
	}
}

func TestQueueOrder(t *testing.T) {
	tasks := func() []rebuild.Task {
		return []rebuild.Task{
			failed(dueTask, 2, true), toBeReloaded(), fillTask,
			absentTask, absentTask, dueTask, dueTask, freshTask,
		}
	}
	keys := tableOf(t, tasks()...)
	require.Equal(t, []int32{5, 3, 6, 4, 2, 1, 0}, drain(keys, moment), "refreshes and fills in turn, then settles, reloads and retries")
	require.Equal(t, freshTask.Due, keys.nextDue)
	require.EqualValues(t, 2, drain(tableOf(t, tasks()...), moment+settlePatience)[0], "a fill that has waited long enough")
}

func TestRationLimitsOnlyFills(t *testing.T) {
	keys := tableOf(t, absentTask, absentTask, dueTask, dueTask)
	require.ElementsMatch(t, []int32{0, 2, 3}, keys.nextBatch(10, 1, moment, settlePatience))
	require.Empty(t, keys.nextBatch(10, 0, moment, settlePatience))
}

func TestKeyThatChangesQueuesIsTakenOnce(t *testing.T) {
	keys := tableOf(t, dueTask, absentTask, dueTask)
	for i := range 1001 {
		keys.tasks[1] = []rebuild.Task{dueTask, absentTask}[i%2]
		keys.file(1, moment)
	}
	require.Less(t, len(keys.queues[toFill])+len(keys.queues[toRefresh]), 20, "stale positions pile up")
	keys.tasks[2].Due = freshTask.Due
	keys.file(2, moment)

	require.Equal(t, []int32{0, 1}, drain(keys, moment))
	keys.scan(moment)
	require.Empty(t, drain(keys, moment), "they are in flight")
}

func TestStartOverPutsTheHottestFirst(t *testing.T) {
	waiting := observed(casscript.Absent, later)
	keys := tableOf(t, failed(waiting, 3, true), failed(waiting, 3, false), failed(waiting, 3, true), absentTask)
	keys.startOver(moment, false)
	require.Equal(t, []int32{0, 2, 3}, drain(keys, moment))
}

func TestNewTableKeepsWhatIsKnown(t *testing.T) {
	old := tableOf(t, dueTask, dueTask, dueTask)
	old.nextBatch(1, 0, moment, settlePatience)
	ids, err := hotkeys.IDSetOf("new", "2", "0")
	require.NoError(t, err)
	keys, added := newTable(ids, old, policy.IfDue)
	keys.scan(moment)

	require.Equal(t, 1, added)
	require.True(t, unseen(&keys.tasks[0]))
	require.Equal(t, []int32{1}, drain(keys, moment), "id 0 is still in flight")
}

func TestReloadWaitsForAKeyThatKeepsLosing(t *testing.T) {
	keys := tableOf(t, toBeReloaded())
	require.Len(t, drain(keys, moment), 1)
	for keys.tasks[0].Due = moment; keys.tasks[0].Due == moment; {
		keys.tasks[0].Advance(&policy.Key{}, &rebuild.Result{Outcome: policy.Retry}, 1, moment)
	}
	keys.places[0] = idle
	keys.scan(moment)
	require.Empty(t, drain(keys, moment))
	require.Equal(t, 1, keys.summarize(moment).owed)
	keys.scan(keys.tasks[0].Due)
	require.Len(t, drain(keys, keys.tasks[0].Due), 1)
}

func TestNewIDsDoNotRestartTheSteadySweep(t *testing.T) {
	tasks := []rebuild.Task{freshTask, {Due: never}, freshTask}
	s := sweep{steady: 2, all: finished, unseen: 0}
	require.Same(t, &s.unseen, s.next(tasks))
	require.Equal(t, 1, s.unseen)
	s.unseen++
	require.Same(t, &s.steady, s.next(tasks))
	require.Equal(t, 2, s.steady)
}

func TestRefillRation(t *testing.T) {
	const keys = 6000
	var ration refills
	fills, _ := ration.allowance(keys, moment)
	require.GreaterOrEqual(t, fills, keys, "a flush is refilled at once")

	ration.owed += float64(fills)
	for now := int64(moment); now < moment+refillPeriod.Milliseconds(); {
		more, wait := ration.allowance(keys, now)
		require.True(t, more > 0 || wait > 0, "the runner would spin")
		ration.owed, fills, now = ration.owed+float64(more), fills+more, now+wait.Milliseconds()
	}
	require.InDelta(t, 2*keys, fills, keys/50)
}

func TestAnIDThatAlwaysTimesOutHoldsUpNoReload(t *testing.T) {
	slow := toBeReloaded()
	slow.Advance(&policy.Key{}, &rebuild.Result{Outcome: policy.Failed, Err: load.ErrTimeout, Transient: true}, 1, moment)
	s := tableOf(t, slow).summarize(later)
	require.Zero(t, s.owed)
	require.EqualValues(t, later, s.readUntil)
}
