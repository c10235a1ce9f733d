package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/bsm/redislock"
)

// lockTicks is how long a lock lasts. It stays with its holder: a lock that
// was released after each run would let replicas with offset ticks all run.
const lockTicks = 4

func (s *Scheduler) lockLife() time.Duration { return lockTicks * s.Tick }

// shardLock is a held lock. Its context ends when the lock is lost or released, or
// has gone unrenewed for its whole length.
type shardLock struct {
	ctx    context.Context
	cancel context.CancelFunc
	*redislock.Lock
	watchdog *time.Timer
}

func (l *shardLock) alive() bool { return l.ctx.Err() == nil }

func (s *Scheduler) lock(ctx context.Context, key string) (*redislock.Lock, error) {
	// The token stays random, since redislock matches tokens by prefix.
	return s.locks.Obtain(ctx, key, s.lockLife(), &redislock.Options{Metadata: s.Name})
}

// obtain returns a lock that lives within life, or nil if the lock is not to be had.
func (s *Scheduler) obtain(ctx, life context.Context, key string) *shardLock {
	began := time.Now()
	lock, err := s.lock(ctx, key)
	if err != nil {
		s.warnOfLock(life, err)
		return nil
	}
	l := &shardLock{Lock: lock}
	l.ctx, l.cancel = context.WithCancel(life)
	l.watchdog = time.AfterFunc(s.lockLife()-time.Since(began), l.cancel)
	return l
}

// renew extends a lock, or ends it if another replica has the lock. vanished
// reports that nobody had the lock, as after a flush, and it was taken anew.
func (s *Scheduler) renew(ctx context.Context, l *shardLock) (vanished bool) {
	began := time.Now()
	err := l.Refresh(ctx, s.lockLife(), nil)
	if errors.Is(err, redislock.ErrNotObtained) {
		var lock *redislock.Lock
		if lock, err = s.lock(ctx, l.Key()); err != nil {
			l.cancel()
			return false
		}
		l.Lock, vanished = lock, true
	}
	if err != nil {
		s.warnOfLock(l.ctx, err) // the watchdog decides how long that may go on
		return false
	}
	l.watchdog.Reset(s.lockLife() - time.Since(began))
	return vanished
}

// release frees the lock. It first calls signOff, unless the lock has passed on:
// the report that it would replace is then a successor's.
func (l *shardLock) release(ctx context.Context, signOff func(context.Context)) {
	l.cancel()
	l.watchdog.Stop()
	if left, _ := l.TTL(ctx); left > 0 {
		signOff(ctx)
	}
	_ = l.Release(ctx) // it expires anyway
}

func (s *Scheduler) warnOfLock(ctx context.Context, err error) {
	if !errors.Is(err, redislock.ErrNotObtained) {
		s.warnings.note(ctx, "a lock cannot be obtained or renewed", err)
	}
}
