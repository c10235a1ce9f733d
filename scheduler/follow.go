package scheduler

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/scheduler/follow"
)

// following is this replica's part in following commits. One replica does it for all lists.
type following struct {
	*Scheduler
	follower *follow.Follower
	lock     *shardLock    // nil unless this replica is elected
	stopped  chan struct{} // closed when the lock's follower has returned
	standAt  time.Time     // it leaves the lock to others until then
}

func (s *Scheduler) newFollowing() *following {
	return &following{Scheduler: s, follower: follow.New(follow.Config{
		Engine: s.Engine, URL: s.FollowURL, Lists: func() []hotkeys.List { return *s.lists.Load() },
		CheckEvery: min(s.Tick, time.Second), Patience: s.lockLife(), Workers: s.Loads, Log: s.Log, Observe: s.Observe,
	})}
}

// tick renews or obtains the follower's lock, and publishes its report.
func (f *following) tick(life context.Context) {
	if life.Err() != nil {
		return
	}
	ctx, cancel := f.tickContext(life)
	defer cancel()
	// A replica that cannot read the registry would miss new ids.
	wanted := f.recent(&f.registryAt) && f.lists.Load() != nil && slices.ContainsFunc(*f.lists.Load(), follow.Wants)
	// The lock's key moves while its cluster node is dead.
	keep := wanted && f.lock != nil && f.lock.Key() == f.Engine.Coord.FollowLockKey()
	if keep && f.lock.alive() {
		f.renew(ctx, f.lock)
	}
	if !keep || !f.lock.alive() {
		f.stepDown(life, f.signOff)
	}
	if f.lock == nil && wanted && time.Now().After(f.standAt) {
		f.stand(ctx, life)
	}
	if f.lock == nil {
		return
	}
	report := coord.FollowReport{Follower: f.Name, At: f.Engine.Store.EstimateNow()}
	report.Until = report.At + f.lockLife().Milliseconds()
	report.Lists, report.Problems = f.follower.Status()
	if err := f.Engine.Coord.PublishFollow(ctx, report); err != nil {
		f.warnings.note(life, "the follower's report cannot be published", err)
	}
	select {
	case <-f.stopped:
		if f.lock.alive() { // so the follower has given up by itself
			f.makeWay(life)
		}
	default:
	}
}

// makeWay leaves the lock free for long enough that every other replica has had a
// tick. The next to tick takes it, so it goes round until one can follow.
func (f *following) makeWay(life context.Context) {
	f.stepDown(life, func(context.Context) {}) // the report stays, as it has the cause
	f.standAt = time.Now().Add(f.Tick * 3 / 2)
}

func (f *following) stand(ctx, life context.Context) {
	if _, err := f.Engine.Store.Now(ctx); err != nil { // reports go by Redis's clock
		return
	}
	l := f.obtain(ctx, life, f.Engine.Coord.FollowLockKey())
	if l == nil {
		return
	}
	f.Log.Log(f.newsLevel(), "elected to follow commits")
	stopped := make(chan struct{})
	f.lock, f.stopped = l, stopped
	go func() {
		defer close(stopped)
		f.follower.Run(l.ctx)
	}()
}

// stepDown stops following, and lets another replica take over at once.
func (f *following) stepDown(life context.Context, signOff func(context.Context)) {
	if f.lock == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(life), resignTimeout)
	defer cancel()
	f.lock.release(ctx, signOff)
	<-f.stopped
	f.lock = nil
	f.Log.Log(f.newsLevel(), "no longer following commits")
}

// newsLevel is low while the lock keeps going round because nobody can follow. The follower logs the cause.
func (f *following) newsLevel() zapcore.Level {
	if time.Since(f.standAt) < time.Minute {
		return zapcore.DebugLevel
	}
	return zapcore.InfoLevel
}

func (f *following) signOff(ctx context.Context) {
	_ = f.Engine.Coord.PublishFollow(ctx, coord.FollowReport{At: f.Engine.Store.EstimateNow()}) // the last report runs out anyway
}
