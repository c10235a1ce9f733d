package scheduler

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-co-op/gocron/v2"
	"github.com/jonboulle/clockwork"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/rebuild"
)

// Config is what a replica needs.
type Config struct {
	Engine *rebuild.Engine
	Redis  redis.UniversalClient
	Name   string // of this replica, as reports show it
	Tick   time.Duration
	// Loads is how many queries the engine's source runs at a time.
	Loads int
	// MaxStale is how long past its logical expiry a value is kept while it cannot be refreshed.
	MaxStale time.Duration
	// FollowURL is the primary whose commits are followed, for the lists that ask for it.
	FollowURL string
	Log       *zap.Logger
	// Observe is told of every batch, from several goroutines. It may be nil.
	Observe func(list string, batch *rebuild.Batch)
}

// Scheduler is one replica.
type Scheduler struct {
	Config
	id    string
	locks *redislock.Client

	lists      atomic.Pointer[[]hotkeys.List] // as last read; nil before that
	registryAt atomic.Pointer[time.Time]      // when that was
	electedAt  atomic.Pointer[time.Time]      // when Redis last answered an election
	warnings   *warnings
	outbox     *outbox

	mu     sync.Mutex // guards held and lapsed; only the election changes them
	held   map[coord.Shard]*holding
	lapsed map[coord.Shard]*predecessor
	// ticksOverShare delays a release until other replicas' heartbeats have caught up.
	ticksOverShare int

	// slowLane admits one at a time the batches that are likely to time out, so
	// that they leave connections for the other lists.
	slowLane          chan struct{}
	refreshes, probes *admission
	tasks             sync.WaitGroup
}

// New returns a replica that has not started.
func New(config Config) *Scheduler {
	if config.Observe == nil {
		config.Observe = func(string, *rebuild.Batch) {}
	}
	return &Scheduler{
		Config: config, id: config.Name + "/" + rand.Text()[:8], locks: redislock.New(config.Redis),
		warnings: &warnings{log: config.Log}, outbox: newOutbox(), held: map[coord.Shard]*holding{}, lapsed: map[coord.Shard]*predecessor{},
		slowLane:  make(chan struct{}, 1),
		refreshes: newAdmission(batchesPerConnection * config.Loads * rebuild.MaxBatchKeys), probes: newAdmission(slicesAtOnce * sliceKeys),
	}
}

// Run works until ctx ends, and then releases its locks. It outlasts any outage.
func (s *Scheduler) Run(ctx context.Context) error {
	cron, err := newTicks(clockwork.NewRealClock())
	if err != nil {
		return fmt.Errorf("start the ticks: %w", err)
	}
	election, err := cron.NewJob(gocron.DurationJob(s.Tick), gocron.NewTask(func() { s.elect(ctx) }))
	following := s.newFollowing()
	var followElection gocron.Job
	if err == nil {
		followElection, err = cron.NewJob(gocron.DurationJob(s.Tick), gocron.NewTask(func() { following.tick(ctx) }))
	}
	if err == nil {
		_, err = cron.NewJob(gocron.DurationJob(min(s.Tick, time.Second)), gocron.NewTask(func() {
			if s.readRegistry(ctx) {
				_ = election.RunNow() // if it is running, its next tick serves
				_ = followElection.RunNow()
			}
		}), gocron.WithStartAt(gocron.WithStartImmediately()))
	}
	if err != nil {
		_ = cron.Shutdown()
		return fmt.Errorf("start the ticks: %w", err)
	}
	s.tasks.Go(func() { s.keepPublishing(ctx) })
	cron.Start()
	<-ctx.Done()

	err = cron.Shutdown()
	s.tasks.Go(func() { following.stepDown(ctx, following.signOff) })
	s.resign(context.WithoutCancel(ctx))
	s.tasks.Wait()
	return err
}

// tickContext bounds what one tick asks of Redis.
func (s *Scheduler) tickContext(life context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(life, max(2*s.Tick, time.Second))
}

// View is what this replica knows, without asking a server.
type View struct {
	Lists   []hotkeys.List // the whole registry, as last read
	Reports []coord.Report // of the shards that this replica runs
	// Whether each server has answered within the last few ticks.
	PostgresUp, RedisUp bool
}

// View returns the replica's present state.
func (s *Scheduler) View() View {
	view := View{PostgresUp: s.recent(&s.registryAt), RedisUp: s.recent(&s.electedAt)}
	if lists := s.lists.Load(); lists != nil {
		view.Lists = *lists
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.held {
		if report := h.runner.published.Load(); report != nil && h.lock.alive() {
			view.Reports = append(view.Reports, *report)
		}
	}
	return view
}

func (s *Scheduler) recent(at *atomic.Pointer[time.Time]) bool {
	last := at.Load()
	return last != nil && time.Since(*last) < max(s.lockLife(), 3*time.Second)
}
