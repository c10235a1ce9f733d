package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/bsm/redislock"
)

// leaseTicks is how long a lock lasts. It stays with its holder: a lock that
// was released after each run would let replicas with offset ticks all run.
const leaseTicks = 4

func (s *Scheduler) leaseLength() time.Duration { return leaseTicks * s.Tick }

// lease is a held lock. Its context ends when the lock is lost or released, or
// has gone unrenewed for its whole length.
type lease struct {
	ctx      context.Context
	cancel   context.CancelFunc
	lock     *redislock.Lock
	watchdog *time.Timer
}

func (l *lease) alive() bool { return l.ctx.Err() == nil }

func (s *Scheduler) lock(ctx context.Context, key string) (*redislock.Lock, error) {
	// The token stays random, since redislock matches tokens by prefix.
	return s.locks.Obtain(ctx, key, s.leaseLength(), &redislock.Options{Metadata: s.Name})
}

// obtain returns a lease that lives within life, or nil if the lock is not to be had.
func (s *Scheduler) obtain(ctx, life context.Context, key string) *lease {
	began := time.Now()
	lock, err := s.lock(ctx, key)
	if err != nil {
		s.complainOfLock(life, err)
		return nil
	}
	l := &lease{lock: lock}
	l.ctx, l.cancel = context.WithCancel(life)
	l.watchdog = time.AfterFunc(s.leaseLength()-time.Since(began), l.cancel)
	return l
}

// renew extends a lease, or ends it if another replica has the lock. vanished
// reports that nobody had the lock, as after a flush, and it was taken anew.
func (s *Scheduler) renew(ctx context.Context, l *lease) (vanished bool) {
	began := time.Now()
	err := l.lock.Refresh(ctx, s.leaseLength(), nil)
	if errors.Is(err, redislock.ErrNotObtained) {
		var lock *redislock.Lock
		if lock, err = s.lock(ctx, l.lock.Key()); err != nil {
			l.cancel()
			return false
		}
		l.lock, vanished = lock, true
	}
	if err != nil {
		s.complainOfLock(l.ctx, err) // the watchdog decides how long that may go on
		return false
	}
	l.watchdog.Reset(s.leaseLength() - time.Since(began))
	return vanished
}

// release frees the lock. It first calls signOff, unless the lock has passed on:
// the report that it would replace is then a successor's.
func (l *lease) release(ctx context.Context, signOff func(context.Context)) {
	l.cancel()
	l.watchdog.Stop()
	if left, _ := l.lock.TTL(ctx); left > 0 {
		signOff(ctx)
	}
	_ = l.lock.Release(ctx) // it expires anyway
}

func (s *Scheduler) complainOfLock(ctx context.Context, err error) {
	if !errors.Is(err, redislock.ErrNotObtained) {
		s.complaints.note(ctx, "a lock cannot be obtained or renewed", err)
	}
}
