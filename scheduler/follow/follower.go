package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/connect"
	"github.com/preheatd/preheatd/internal/pause"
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
	backoff reloadBackoff

	mu sync.Mutex
	// problems has "" for each list that is being followed.
	problems map[string]string
	warnings map[string]*rate.Sometimes // for each list that has a problem
}

// New returns a follower that is not running.
func New(config Config) *Follower {
	return &Follower{
		Config: config, backoff: reloadBackoff{last: map[string]backoffState{}},
		problems: map[string]string{}, warnings: map[string]*rate.Sometimes{},
	}
}

// Wants reports whether a list asks to be followed now.
func Wants(list hotkeys.List) bool { return len(list.Follow) > 0 && !list.Paused }

func (f *Follower) wanted() []hotkeys.List {
	return slices.DeleteFunc(slices.Clone(f.Lists()), func(list hotkeys.List) bool { return !Wants(list) })
}

const (
	firstReconnect, lastReconnect = 100 * time.Millisecond, 2 * time.Second
	// plainConnections lets the barrier go on while the checks run.
	plainConnections = 2
	queryTimeout     = 10 * time.Second
	// warnEvery spaces a list's warnings.
	warnEvery = 10 * time.Second
)

// Run follows until ctx ends, or until it has failed for Patience to open a
// stream. The fault may be this replica's alone, so another should then try.
// The problems stay on record for the next run.
func (f *Follower) Run(ctx context.Context) {
	streamedAt := time.Now()
	for wait := firstReconnect; ; wait = min(2*wait, lastReconnect) {
		began := time.Now()
		if f.attempt(ctx) {
			streamedAt = time.Now()
		}
		if time.Since(began) > lastReconnect {
			wait = firstReconnect
		}
		if time.Since(streamedAt) > f.Patience || pause.For(ctx, wait) != nil {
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
			f.setProblem(list.Name, err)
		}
	}
	return streamed
}

// Status returns the lists whose commits are arriving, and why those of the others are not.
func (f *Follower) Status() (following []string, problems map[string]string) {
	f.mu.Lock()
	known := maps.Clone(f.problems)
	f.mu.Unlock()
	following, problems = []string{}, map[string]string{}
	for _, list := range f.wanted() {
		if problem, found := known[list.Name]; problem != "" {
			problems[list.Name] = problem
		} else if found {
			following = append(following, list.Name)
		}
	}
	return following, problems
}

// setProblem records why a list is not followed, or with nil that it is.
func (f *Follower) setProblem(list string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.problems[list] = ""
		delete(f.warnings, list)
		f.Log.Info("following commits", zap.String("list", list))
		return
	}
	if f.warnings[list] == nil {
		f.warnings[list] = &rate.Sometimes{Interval: warnEvery}
	}
	if f.problems[list] != err.Error() {
		f.warnings[list].Do(func() {
			f.Log.Warn("commits are not followed, so values are only as fresh as the ttl", zap.String("list", list), zap.Error(err))
		})
	}
	f.problems[list] = err.Error()
}

// noLongerFollowing leaves any problem in place.
func (f *Follower) noLongerFollowing(list string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.problems[list] == "" {
		delete(f.problems, list)
	}
}
