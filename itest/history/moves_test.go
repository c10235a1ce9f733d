package history

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"
)

// slides are the lives that readers give a key: about to end, like a fill's, and longer.
var slides = []time.Duration{3 * time.Second, 20 * time.Second, time.Minute}

// busyIDs are read all the time, and many times during a load. One is in each crowd.
var busyIDs = []int{8, 16, 24, 32, 40, 48, 56, 64}

// moveExpiry does to a key what its list's readers or migrations do, if it has any.
func (t *table) moveExpiry(ctx context.Context, random *rand.Rand, id int) {
	if t.list.slides {
		t.slide(ctx, id)
	}
	if t.list.migrates {
		t.migrate(ctx, id, random.IntN(9)-3)
	}
}

// moveFill moves a deleted key's expiry once, as soon as the key is filled, if that is before the deadline.
func (t *table) moveFill(ctx context.Context, random *rand.Rand, id int, deadline time.Time) {
	for t.list.expiriesMove() && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond) // first, so that the recorder has seen the delete
		if held, _ := t.checker.holds(t.list.key(id)); held.present() {
			t.moveExpiry(ctx, random, id)
			return
		}
	}
}

// writeApart leaves an older row far from the crowd, where no other write comes to hide it.
func (t *table) writeApart(ctx context.Context, random *rand.Rand) {
	id := t.crowdedID(idsPerList/2 - random.IntN(crowdedIDs))
	if t.list.noticesCommits() && random.IntN(2) == 0 {
		t.write(ctx, random, busyIDs[(id-1)/crowdedIDs], commitOnly)
		return
	}
	t.write(ctx, random, id, deleteThenCommit)
}

// slide reads as an application with a sliding TTL does.
func (t *table) slide(ctx context.Context, ids ...int) {
	_ = t.onMaster(func() error { // faults may refuse it
		_, err := t.rdb.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			tx.Publish(ctx, moves, byReader)
			for _, id := range ids {
				tx.GetEx(ctx, t.list.key(id), slides[id%len(slides)])
			}
			return nil
		})
		return err
	})
}

// migration does to a key what MIGRATE does, but on one server, whose history can be
// recorded. The TTL travels as the time left, so the expiry shifts by ARGV[3] ms.
const migration = `
local left = redis.call('PTTL', KEYS[1])
if left == -2 then return 0 end
redis.call('PUBLISH', ARGV[1], ARGV[2])
return redis.call('RESTORE', KEYS[1], left == -1 and 0 or math.max(1, left + ARGV[3]), redis.call('DUMP', KEYS[1]), 'REPLACE')`

func (t *table) migrate(ctx context.Context, id, shift int) {
	key := t.list.key(id)
	_ = t.onMaster(func() error { return t.rdb.Eval(ctx, migration, []string{key}, moves, byMigration, shift).Err() }) // faults may refuse it
}
