package follow

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/connect"
	"github.com/preheatd/preheatd/internal/pause"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

// Config is what a follower needs.
type Config struct {
	Engine *rebuild.Engine
	URL    string // of the followed database's primary
	// Lists returns the registry, as last read.
	Lists func() []hotkeys.List
	// CheckEvery is how often the lists, their tables and the server are looked at.
	CheckEvery time.Duration
	// Patience is how long a run goes on without a stream.
	Patience time.Duration
	Workers  int // batches in flight for each list
	Log      *zap.Logger
	Observe  func(list string, batch *rebuild.Batch)
}

// Follower follows commits whenever it is run. It holds no connection otherwise.
type Follower struct {
	Config
	mu     sync.Mutex
	states map[string]*listState
}

// New returns a follower that is not running.
func New(config Config) *Follower { return &Follower{Config: config, states: map[string]*listState{}} }

// Wants reports whether a list asks to be followed now.
func Wants(list hotkeys.List) bool { return len(list.Follow) > 0 && !list.Paused }

func (f *Follower) wanted() []hotkeys.List {
	return slices.DeleteFunc(slices.Clone(f.Lists()), func(list hotkeys.List) bool { return !Wants(list) })
}

const (
	// plainConnections lets the barrier go on while the checks run.
	plainConnections = 2
	queryTimeout     = 10 * time.Second
	// warnEvery spaces a list's warnings.
	warnEvery = 10 * time.Second
)

var reconnect = policy.Backoff{First: 100 * time.Millisecond, Longest: 2 * time.Second}

// Run follows until ctx ends, or until it has failed for Patience to open a
// stream. The fault may be this replica's alone, so another should then try.
// The problems stay on record for the next run.
func (f *Follower) Run(ctx context.Context) {
	streamedAt := time.Now()
	for failures := 1; ; failures++ {
		began := time.Now()
		if f.attempt(ctx) {
			streamedAt = time.Now()
		}
		if time.Since(began) > reconnect.Longest {
			failures = 1
		}
		if time.Since(streamedAt) > f.Patience || pause.For(ctx, reconnect.After(failures)) != nil {
			return
		}
	}
}

// attempt runs one session, and records why it ended.
func (f *Follower) attempt(ctx context.Context) (streamed bool) {
	pool, err := connect.Postgres(f.URL, plainConnections)
	if err == nil {
		s := f.newSession(pool)
		err = s.run(ctx)
		streamed = s.stream.opened
		go pool.Close() // it waits up to 15 s for a server that has gone silent
	}
	if ctx.Err() == nil && !errors.Is(err, errNothingToFollow) {
		for _, list := range f.wanted() {
			f.state(list.Name).setProblem(err)
		}
	}
	return streamed
}

// Status returns the lists whose commits are arriving, and why those of the others are not.
func (f *Follower) Status() (following []string, problems map[string]string) {
	following, problems = []string{}, map[string]string{}
	for _, list := range f.wanted() {
		state := f.state(list.Name)
		state.mu.Lock()
		if state.problem != "" {
			problems[list.Name] = state.problem
		} else if state.following {
			following = append(following, list.Name)
		}
		state.mu.Unlock()
	}
	return following, problems
}

// listState is what outlasts a list's followers, of which one runs at a time.
type listState struct {
	log     *zap.Logger
	reloads reloadBackoff

	mu        sync.Mutex
	following bool // unless there is a problem
	problem   string
	warnedAt  time.Time
}

func (f *Follower) state(list string) *listState {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.states[list] == nil {
		f.states[list] = &listState{log: f.Log.With(zap.String("list", list))}
	}
	return f.states[list]
}

// setProblem records why the list is not followed, or with nil that it is.
func (s *listState) setProblem(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.following, s.problem, s.warnedAt = true, "", time.Time{}
		s.log.Info("following commits")
		return
	}
	if s.problem != err.Error() && time.Since(s.warnedAt) >= warnEvery {
		s.warnedAt = time.Now()
		s.log.Warn("commits are not followed, so values are only as fresh as the ttl", zap.Error(err))
	}
	s.problem = err.Error()
}

// noLongerFollowing leaves any problem in place.
func (s *listState) noLongerFollowing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.following = false
}
