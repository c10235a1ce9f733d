package policy

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A transaction that is still open looks to other sessions like one that has not
// begun, so these scenarios run their whole transaction at the moment of its commit.

func setBeforeCommit(p pace) func(*list) {
	return func(l *list) {
		const rows, inserted = 30, 4
		l.create(rows + inserted)
		l.sql("DELETE FROM @ WHERE id > $1", rows)
		l.write("old", day, upTo(rows)...)
		l.start(p)
		l.await("the runner to rest", func() bool {
			report := l.ShardReport(l.name, 0)
			return report.Missing+report.Provisional == 0
		})

		var odd, even []int
		for pair := range slices.Chunk(l.ids, 2) {
			odd, even = append(odd, pair[0]), append(even, pair[1])
		}
		l.write("new", noTTL, odd...)
		l.write("new", time.Minute, even...)
		stays := func() bool { return l.hold("new", l.ids...) }
		// The commit comes just after the runner's next sweep, which is the worst moment.
		written := time.Now()
		l.await("the runner's next tick", func() bool {
			return l.ShardReport(l.name, 0).At > written.UnixMilli() || time.Since(written) > time.Second
		})
		l.Throughout(300*time.Millisecond, "the application's values stay until its commit", stays)
		l.sql("INSERT INTO @ SELECT id, 'new' FROM unnest($1::int[]) id ON CONFLICT (id) DO UPDATE SET name = 'new'", l.ids)
		l.Throughout(5*time.Second, "the application's values stay", stays)
	}
}

const deletable = 40

func deleteLongBeforeCommit(keys int) func(*list) {
	return func(l *list) {
		l.create(deletable)
		l.write("old", day, l.ids...)
		l.start(rarely)
		deleted := upTo(keys)
		l.ask("del", deleted)
		time.Sleep(5 * time.Second) // the transaction is open
		l.rename("new")
		l.within(15*time.Second, "the deleted keys to hold the new row", func() bool { return l.hold("new", deleted...) })
	}
}

func TestFlushCausesNoLaterReads(t *testing.T) {
	w := newWorld(t)
	w.Daemon("a", manyLists...)
	l := w.newList(t, byDaemon, envelope)
	l.create(50)
	l.write("old", day, l.ids...)
	l.start(pace{1000 * day, day})

	require.NoError(t, l.Redis.FlushAll(t.Context()).Err())
	l.await("the refill to settle", l.settled)
	settled := time.Now()
	l.Throughout(14*time.Second, "the keys stay", func() bool { return l.countAbsent() == 0 })
	require.Empty(t, l.loadedSince(settled), "after a flush there is no open transaction to wait for")
}

// countersKeepEveryStep runs an application that counts in Redis, and copies its counts to Postgres now and then.
func countersKeepEveryStep(step int) func(*list) {
	return func(l *list) {
		const first = 1000
		p := pace{13 * time.Second, 6 * time.Second}
		l.create(4)
		l.sql("ALTER TABLE @ ALTER name TYPE bigint USING " + strconv.Itoa(first))
		// Keys 1 and 2 count quickly, and 3 and 4 stand still for longer than a commit is waited for.
		l.write(strconv.Itoa(first), noTTL, 1, 3)
		l.write(strconv.Itoa(first), p.ttl, 2, 4)
		counts := []int{first, first, first, first}
		count := func(ctx context.Context, ids ...int) error {
			for _, id := range ids {
				counts[id-1] += step
				if got, err := l.Redis.IncrBy(ctx, l.key(id), int64(step)).Result(); err != nil {
					return err
				} else if int(got) != counts[id-1] {
					return fmt.Errorf("%s counts %d, not %d", l.key(id), got, counts[id-1])
				}
			}
			return nil
		}
		l.register(p)
		l.awaitRunner("a")
		var counted time.Time // by the clock, since a busy machine drops ticks
		copied := time.Now()
		stop := l.repeat(poll, func(ctx context.Context) error {
			if time.Since(copied) >= 5*time.Second {
				copied = time.Now()
				if _, err := l.DB.Exec(ctx, "UPDATE "+l.name+" SET name = ($1::int[])[id]", counts); err != nil {
					return err
				}
			}
			if time.Since(counted) >= 2700*time.Millisecond {
				counted = time.Now()
				return count(ctx, l.ids...)
			}
			return count(ctx, 1, 2)
		})
		began := time.Now()
		l.awaitDriver()
		l.Throughout(max(time.Until(began.Add(p.ttl)), p.period()), "no count is lost", func() bool { return !l.T.Failed() })
		l.awaitStatus("counters to be reported as ahead", func(s listStatus) bool { return s.Ahead > 0 })
		require.Contains(l.T, l.Run("warm", "--list", l.name, "--dry-run").Stderr, "ahead of Postgres")
		stop()

		// The last step is never copied, so in the end the database is right.
		lastStep := time.Now()
		require.NoError(l.T, count(l.T.Context(), l.ids...))
		l.sql("UPDATE @ SET name = 7")
		l.await("the counters that stand still to be replaced", func() bool {
			values := l.values(l.ids...)
			if time.Since(lastStep) < p.period()-time.Second {
				for i, value := range values {
					require.Equal(l.T, strconv.Itoa(counts[i]), value, "%s has not stood for a period", l.key(i+1))
				}
			}
			require.NotContains(l.T, values, absent)
			return slices.Equal(values, []string{"7", "7", "7", "7"})
		})
		require.True(l.T, l.persistent(1, 3))
		l.awaitStatus("no counter to be ahead", func(s listStatus) bool { return s.Ahead == 0 })
	}
}

func numberIsNoCounterAfterTakeover(l *list) {
	l.create(4)
	l.sql("ALTER TABLE @ ALTER name TYPE bigint USING 1")
	l.register(often)
	l.awaitRunner("a")
	l.Throughout(2*often.period()+2*time.Second, "no counter is seen", func() bool { return l.ShardReport(l.name, 0).Ahead == 0 })
	gate := l.gate() // so that the new runner cannot find the numbers to be the rows'
	l.sql("UPDATE @ SET name = 2")
	l.awaitDriver()
	gate.Open()
	l.refreshed("the new rows", func() bool {
		require.Zero(l.T, l.ShardReport(l.name, 0).Ahead)
		return l.hold("2", l.ids...)
	})
}

func setBeforeCommitOfAnIDAddedLater(l *list) {
	l.create(1)
	l.start(often)
	time.Sleep(often.period() + often.ahead) // the takeover is then longer ago than a key may wait
	written := time.Now()
	l.write("new", noTTL, 2)
	l.sql("INSERT INTO @ VALUES (2, 'old'); INSERT INTO preheat.hot_keys (list, id) VALUES ('@', '2')")
	l.await("the row to replace a value that was never committed", func() bool { return l.hold("old", 2) })
	require.GreaterOrEqual(l.T, time.Since(written), 2*time.Second)
}
