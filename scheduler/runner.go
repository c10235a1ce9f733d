package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

// assignment is what the election tells a runner each tick.
type assignment struct {
	list        hotkeys.List
	epoch       coord.Epoch // Masters is empty if they are not known
	workers     int
	shardsInAll int
	flushed     bool // the lock had vanished
	evicting    bool // Redis is short of memory
}

// runner keeps one shard warm, for one definition of its list. One goroutine
// owns its state; whatever waits on a server runs beside it, through async.
type runner struct {
	*Scheduler
	shard    coord.Shard
	started  hotkeys.List
	log      *zap.Logger
	warnings *warnings

	ctx       context.Context
	cancel    context.CancelFunc
	stopped   chan struct{}
	inbox     chan assignment
	returns   chan func()
	published atomic.Pointer[coord.Report]

	assignment  assignment
	job         *rebuild.Job // nil if the list cannot even be read
	table       *table
	scanned     time.Time
	readUntil   int64 // as last reported
	lastCounter int64 // when one was seen, leaving out the time without a runner
	setup       setup
	reload      reload
	sweep       sweep
	dispatch    dispatch
	stats       runnerStats
}

// scanPause batches the keys that come due close together.
const scanPause = 20 * time.Millisecond

func (s *Scheduler) startRunner(life context.Context, shard coord.Shard, list hotkeys.List, before *predecessor) *runner {
	r := &runner{
		Scheduler: s, shard: shard, started: list, table: &table{nextDue: never}, sweep: sweep{all: finished, unseen: finished},
		log:     s.Log.With(zap.String("list", shard.List), zap.Int("shard", shard.Index)),
		stopped: make(chan struct{}), inbox: make(chan assignment, 1), returns: make(chan func()),
	}
	r.setup = setup{ids: s.Engine.IDs.Subscribe(list.Name, shard.Index, list.Shards), predecessor: before}
	r.warnings = &warnings{log: r.log}
	r.ctx, r.cancel = context.WithCancel(life)
	go r.run()
	return r
}

// stop ends the runner. Its batches in flight are cancelled before they swap.
func (r *runner) stop() {
	r.cancel()
	<-r.stopped
}

// assign replaces any assignment that the runner has not yet read.
func (r *runner) assign(o assignment) {
	select {
	case unread := <-r.inbox:
		o.flushed = o.flushed || unread.flushed
	default:
	}
	r.inbox <- o
}

func (r *runner) run() {
	defer close(r.stopped)
	defer r.setup.ids.Close()
	select {
	case r.assignment = <-r.inbox:
	case <-r.ctx.Done():
		return
	}
	r.begin()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-r.ctx.Done():
			return
		case r.assignment = <-r.inbox:
			r.sweep.flushed = r.sweep.flushed && r.sweep.all != finished
			if r.assignment.flushed {
				r.sweepAfterFlush()
			}
			r.keepSetUp()
			r.checkEpoch()
			r.publish()
		case apply := <-r.returns:
			apply()
		case <-timer.C:
		}
		timer.Reset(min(r.fileDue(), r.keepSweeping(), r.keepDispatching()))
	}
}

func (r *runner) now() int64 { return r.Engine.Store.EstimateNow() }

// fileDue queues the keys that have come due. Like the two steps after it, it
// returns how long it can wait before it is called again.
func (r *runner) fileDue() time.Duration {
	// A large table takes longer to scan, so it is scanned less often.
	pause := scanPause + time.Duration(len(r.table.tasks))*50*time.Nanosecond
	if now := r.now(); r.table.nextDue <= now && time.Since(r.scanned) >= pause {
		r.table.scan(now)
		r.scanned = time.Now()
	}
	untilDue := min(r.table.nextDue-r.now(), time.Hour.Milliseconds())
	return max(time.Duration(untilDue)*time.Millisecond, pause-time.Since(r.scanned))
}

// async runs work beside the runner, and then what it returns inside it.
func (r *runner) async(work func() (apply func())) {
	r.tasks.Go(func() {
		apply := work()
		select {
		case r.returns <- apply:
		case <-r.ctx.Done():
		}
	})
}
