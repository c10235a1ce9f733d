package follow

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/preheatd/preheatd/hotkeys"
)

// insertOf is pgoutput's message for a new row of table 1, whose only column is the id.
func insertOf(id int) []byte {
	text := strconv.Itoa(id)
	return append(binary.BigEndian.AppendUint32([]byte("I\x00\x00\x00\x01N\x00\x01t"), uint32(len(text))), text...)
}

func never(string) bool { return false }

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestALargeTransactionTakesBoundedMemory(t *testing.T) {
	const rows = 4 * maxQueued
	for _, registered := range []int{100, rows} {
		ids := hotkeys.NewIDSet(registered)
		for id := range registered {
			require.NoError(t, ids.Add([]byte(strconv.Itoa(id))))
		}
		list := &listFollower{plan: plan{list: hotkeys.List{KeyPattern: "shop:*"}}, queue: newQueue(never), owed: make(chan string, 1)}
		list.matcher.adopt(&index{ids: ids})
		d := decoder{
			routes: new(atomic.Pointer[routes]), barrier: &visibilityBarrier{inbox: make(chan waiter, 1)},
			relations: map[uint32]*pglogrepl.RelationMessage{1: {Columns: []*pglogrepl.RelationMessageColumn{{Name: "id"}}}},
		}
		d.routes.Store(&routes{1: {{follower: list, column: "id", fold: foldInteger}}})

		before := liveBytes()
		for id := range rows {
			if err := d.decode(t.Context(), insertOf(id)); err != nil {
				t.Fatal(err)
			}
		}
		require.Less(t, liveBytes()-before, int64(1<<20))
		d.commit(t.Context())
		require.Empty(t, list.owed, "a reload was asked for before the commit was visible")
		(<-d.barrier.inbox).release()
		taken, _ := list.queue.Take(rows)
		if registered > maxQueued {
			require.Len(t, list.owed, 1)
		} else {
			require.Empty(t, list.owed)
			require.Len(t, taken, registered)
		}
	}
}

func TestAFullQueueAsksForAReload(t *testing.T) {
	list := &listFollower{queue: newQueue(never), owed: make(chan string, 1)}
	full := &hints{ids: map[string]struct{}{}}
	for id := range maxQueued {
		full.add(strconv.Itoa(id))
	}
	list.deliver(full)
	list.deliver(&hints{ids: map[string]struct{}{"7": {}}})
	require.Empty(t, list.owed)
	list.deliver(&hints{ids: map[string]struct{}{"another": {}}})
	require.Len(t, list.owed, 1)
}

func TestIDsOutOfReachWaitAside(t *testing.T) {
	down := true
	q := newQueue(func(id string) bool { return down && id != "live" })
	take := func(touched ...string) []string {
		h := &hints{ids: map[string]struct{}{}}
		for _, id := range touched {
			h.add(id)
		}
		require.True(t, q.add(h.ids))
		ids, _ := q.Take(maxQueued)
		return ids
	}
	require.Equal(t, []string{"live"}, take("dead", "live"))
	require.True(t, q.retryHeld())
	require.Empty(t, take("dead"))
	down = false
	require.True(t, q.retryHeld())
	require.Equal(t, []string{"dead"}, take())

	down = true
	many := make([]string, maxQueued)
	for i := range many {
		many[i] = strconv.Itoa(i)
	}
	require.Empty(t, take(many...))
	require.Empty(t, take("one more"))
	require.False(t, q.retryHeld(), "a reload must stand in for them")
	down = false
	require.Equal(t, []string{"7"}, take("7"))
}

func TestReloadsAreSpacedWhileTheyKeepComing(t *testing.T) {
	for ids, most := range map[int]int{100: 66, 1_000_000: 18} {
		p, began, reloads := reloadBackoff{}, time.Now(), 0
		for now := began; now.Sub(began) < 10*time.Minute; now = now.Add(100 * time.Millisecond) {
			if !now.Before(p.next) {
				p.record(ids, now)
				reloads++
			}
		}
		require.InDelta(t, most, reloads, 2, fmt.Sprint(ids, " ids"))

		calm := began.Add(13 * time.Minute)
		p.record(ids, calm)
		require.Equal(t, firstReloadGap, p.next.Sub(calm))
	}
}

func TestEachListHasItsOwnReloadBackoff(t *testing.T) {
	f := New(Config{Log: zap.NewNop()})
	f.state("shops").reloads.record(100, time.Now())
	require.NotZero(t, f.state("shops").reloads.next)
	require.Zero(t, f.state("another").reloads.next)
}
