package scheduler

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
)

const (
	// lockCalls is how many locks are renewed or obtained at a time.
	lockCalls = 16
	// ticksBeforeShedding rides out the moments in which replicas see each other differently.
	ticksBeforeShedding = 3
	resignTimeout       = 2 * time.Second
)

// holding is a shard that this replica runs.
type holding struct {
	lock   *shardLock
	runner *runner
	// vanished is set when the lock was found missing, and cleared when the runner is told.
	vanished bool
}

// elect is one tick. life is the replica's own context, in which runners live.
func (s *Scheduler) elect(life context.Context) {
	lists := s.lists.Load()
	if lists == nil || life.Err() != nil {
		return
	}
	ctx, cancel := s.tickContext(life)
	defer cancel()
	now, err := s.Engine.Store.Now(ctx)
	if err != nil {
		s.warnings.note(life, "Redis cannot be reached", err)
		return
	}
	active := map[coord.Shard]hotkeys.List{}
	for _, list := range *lists {
		for _, shard := range coord.ShardsOf(list.Name, list.Shards) {
			if !list.Paused {
				active[shard] = list
			}
		}
	}

	maps.DeleteFunc(s.lapsed, func(_ coord.Shard, p *predecessor) bool { return p == nil || time.Since(p.stopped) > predecessorKept })
	s.eachHolding(func(shard coord.Shard, h *holding) {
		_, wanted := active[shard]
		wanted = wanted && h.lock.Key() == s.Engine.Coord.LockKey(shard)
		if wanted && h.lock.alive() {
			h.vanished = s.renew(ctx, h.lock) || h.vanished
		}
		if !wanted || !h.lock.alive() {
			s.drop(ctx, shard, h)
		}
	})
	// Also with nothing to run: a successor must know which masters there were.
	masters, err := s.Engine.Coord.Masters(ctx)
	if err != nil {
		s.warnings.note(life, "a Redis master cannot be identified", err)
	}
	if share, known := s.share(ctx, life, len(active), now); known {
		s.balance(ctx, life, active, share)
	}
	s.assign(ctx, active, masters)
}

func (s *Scheduler) eachHolding(do func(coord.Shard, *holding)) {
	var calls errgroup.Group
	calls.SetLimit(lockCalls)
	for shard, h := range maps.Clone(s.held) {
		calls.Go(func() error { do(shard, h); return nil })
	}
	_ = calls.Wait()
}

func (s *Scheduler) share(ctx, life context.Context, shards int, now int64) (share int, known bool) {
	self := coord.Replica{
		ID: s.id, Held: len(s.held), Able: s.recent(&s.registryAt),
		// A dead replica must drop out before its locks do, or nobody's share would cover them.
		Until: now + (s.lockLife() - s.Tick).Milliseconds(),
	}
	replicas, err := s.Engine.Coord.Heartbeat(ctx, self, now)
	if err != nil {
		s.warnings.note(life, "the other replicas cannot be seen", err)
		return shards, ctx.Err() == nil // free locks still need holders
	}
	s.electedAt.Store(new(time.Now()))
	return shareOf(s.id, replicas, shards), true
}

// balance obtains or releases locks until this replica has its share.
func (s *Scheduler) balance(ctx, life context.Context, active map[coord.Shard]hotkeys.List, share int) {
	held := slices.Collect(maps.Keys(s.held))
	if len(held) > share {
		patience := ticksBeforeShedding
		if !s.recent(&s.registryAt) {
			// The others may be about to miss Postgres too. A successor could then
			// not read the ids, and so could not keep the last values alive.
			patience *= 2
		}
		if s.ticksOverShare++; s.ticksOverShare >= patience {
			for _, shard := range mixed(held, nil, active)[share:] {
				s.drop(ctx, shard, s.held[shard])
			}
		}
		return
	}
	s.ticksOverShare = 0
	if len(s.held) == share {
		return
	}
	others := slices.DeleteFunc(slices.Collect(maps.Keys(active)), func(shard coord.Shard) bool { return s.held[shard] != nil })
	free := s.Engine.Coord.Unlocked(ctx, others)
	rand.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })

	var calls errgroup.Group
	calls.SetLimit(lockCalls)
	for _, shard := range mixed(free, held, active)[:min(len(free), share-len(held))] {
		calls.Go(func() error {
			if l := s.obtain(ctx, life, s.Engine.Coord.LockKey(shard)); l != nil {
				s.Log.Info("running a list", zap.String("list", shard.List), zap.Int("shard", shard.Index))
				s.mu.Lock()
				defer s.mu.Unlock()
				s.held[shard] = &holding{lock: l, runner: s.startRunner(l.ctx, shard, active[shard], s.lapsed[shard])}
				delete(s.lapsed, shard)
			}
			return nil
		})
	}
	_ = calls.Wait()
}

// assign gives each runner its assignment for this tick, and replaces those whose list was edited.
func (s *Scheduler) assign(ctx context.Context, active map[coord.Shard]hotkeys.List, masters []string) {
	if len(s.held) == 0 {
		return
	}
	for shard, h := range s.held {
		if list := active[shard]; !h.runner.started.RunsLike(list) {
			s.Log.Info("a list was edited", zap.String("list", shard.List), zap.Int("shard", shard.Index))
			h.runner.stop()
			s.mu.Lock()
			h.runner = s.startRunner(h.lock.ctx, shard, list, h.runner.bequeath())
			s.mu.Unlock()
		}
	}
	// An answer that is missing now counts as no change, and is noticed at a later tick.
	requests, _ := s.Engine.Coord.ReloadRequests(ctx)
	evicting := s.Engine.Coord.Evicting()
	// A list that has the process to itself keeps every connection busy. Any other leaves one free.
	workers := 2 * s.Loads
	if len(s.held) > 1 {
		workers = max(1, s.Loads-1)
	}
	for shard, h := range s.held {
		list := active[shard]
		h.runner.assign(assignment{
			list: list, workers: workers, shardsInAll: len(active), evicting: evicting,
			// An evicted lock is no sign of a flush, and sweeps that kept starting over would never reach the last keys.
			flushed: h.vanished && !evicting,
			epoch:   coord.Epoch{Definition: list.Definition(), Masters: masters, Request: requests[list.Name]},
		})
		h.vanished = false
	}
}

// drop stops a shard's runner and lets another replica have the lock.
func (s *Scheduler) drop(ctx context.Context, shard coord.Shard, h *holding) {
	lapsed := !h.lock.alive()
	h.runner.stop()
	h.lock.release(ctx, h.runner.signOff)
	s.Log.Info("no longer running a list", zap.String("list", shard.List), zap.Int("shard", shard.Index))
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.held, shard); lapsed {
		s.lapsed[shard] = h.runner.bequeath()
	}
}

// resign hands everything over, so that the others need not wait for locks to expire.
func (s *Scheduler) resign(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, resignTimeout)
	defer cancel()
	_ = s.Engine.Coord.Leave(ctx, s.id) // the heartbeat runs out anyway
	s.eachHolding(func(shard coord.Shard, h *holding) { s.drop(ctx, shard, h) })
}
