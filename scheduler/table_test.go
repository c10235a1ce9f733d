package scheduler

import (
	"math"
	"strconv"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/rebuild"
)

const moment, settlePatience = 1_000_000, 7000

var (
	absentEntry = entry{kind: rebuild.KindAbsent, due: moment}
	dueEntry    = entry{kind: rebuild.KindStored, due: moment}
	freshEntry  = entry{kind: rebuild.KindStored, due: moment + 5000}
)

func tableOf(t *testing.T, entries ...entry) *table {
	names := make([]string, len(entries))
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	ids, err := hotkeys.IDSetOf(names...)
	require.NoError(t, err)
	keys := &table{ids: ids, entries: entries}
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

func TestEntryIsSmall(t *testing.T) {
	require.LessOrEqual(t, int(unsafe.Sizeof(entry{})), 24)
}

func TestQueueOrder(t *testing.T) {
	entries := func() []entry {
		return []entry{
			{kind: rebuild.KindStored, due: moment, failures: 2},
			{kind: rebuild.KindStored, due: moment + 5000, mode: rebuild.Always},
			{kind: rebuild.KindProvisional, due: moment},
			absentEntry, absentEntry, dueEntry, dueEntry, freshEntry,
		}
	}
	keys := tableOf(t, entries()...)
	require.Equal(t, []int32{5, 3, 6, 4, 2, 1, 0}, drain(keys, moment), "refreshes and fills in turn, then settles, reloads and retries")
	require.Equal(t, freshEntry.due, keys.nextDue)
	require.EqualValues(t, 2, drain(tableOf(t, entries()...), moment+settlePatience)[0], "a fill that has waited long enough")
}

func TestRationLimitsOnlyFills(t *testing.T) {
	keys := tableOf(t, absentEntry, absentEntry, dueEntry, dueEntry)
	require.ElementsMatch(t, []int32{0, 2, 3}, keys.nextBatch(10, 1, moment, settlePatience))
	require.Empty(t, keys.nextBatch(10, 0, moment, settlePatience))
}

func TestKeyThatChangesQueuesIsTakenOnce(t *testing.T) {
	keys := tableOf(t, dueEntry, absentEntry, dueEntry)
	for i := range 1001 {
		keys.entries[1].kind = []rebuild.Kind{rebuild.KindStored, rebuild.KindAbsent}[i%2]
		keys.file(1, moment)
	}
	require.Less(t, len(keys.queues[toFill])+len(keys.queues[toRefresh]), 20, "stale positions pile up")
	keys.entries[2].due = freshEntry.due
	keys.file(2, moment)

	require.Equal(t, []int32{0, 1}, drain(keys, moment))
	keys.scan(moment)
	require.Empty(t, drain(keys, moment), "they are in flight")
}

func TestStartOverPutsTheHottestFirst(t *testing.T) {
	waiting := entry{kind: rebuild.KindAbsent, due: moment + 4000, failures: 3}
	badID := waiting
	badID.badID = true
	keys := tableOf(t, waiting, badID, waiting, absentEntry)
	keys.startOver(moment)
	require.Equal(t, []int32{0, 2, 3}, drain(keys, moment))
}

func TestNewTableKeepsWhatIsKnown(t *testing.T) {
	old := tableOf(t, dueEntry, dueEntry, dueEntry)
	old.nextBatch(1, 0, moment, settlePatience)
	ids, err := hotkeys.IDSetOf("new", "2", "0")
	require.NoError(t, err)
	keys, added := newTable(hotkeys.IDChange{IDs: ids, Before: old.ids}, old, rebuild.IfDue)
	keys.scan(moment)

	require.Equal(t, 1, added)
	require.True(t, keys.entries[0].unseen())
	require.Equal(t, []int32{1}, drain(keys, moment), "id 0 is still in flight")
}

func TestLostSwapsBackOffAndAreNotForgotten(t *testing.T) {
	keys := tableOf(t, entry{kind: rebuild.KindStored, due: moment + 5000, mode: rebuild.Always})
	var pauses []int64
	for now := int64(moment); len(pauses) < 8; now = keys.entries[0].due {
		keys.scan(now)
		require.Len(t, drain(keys, now), 1)
		keys.entries[0].apply(&rebuild.Result{Outcome: rebuild.Superseded}, true, now)
		keys.file(0, now)
		if pauses = append(pauses, keys.entries[0].due-now); keys.entries[0].due > now {
			require.Empty(t, drain(keys, now))
		}
	}
	require.Equal(t, []int64{0, 0, 100, 200, 400, 800, 1000, 1000}, pauses)
	require.Equal(t, rebuild.AfterLoss, keys.entries[0].mode)
}

func TestNewIDsDoNotRestartTheSteadySweep(t *testing.T) {
	entries := []entry{freshEntry, {due: never}, freshEntry}
	s := sweep{steady: 2, all: finished, unseen: 0}
	require.Same(t, &s.unseen, s.next(entries))
	require.Equal(t, 1, s.unseen)
	s.unseen++
	require.Same(t, &s.steady, s.next(entries))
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
