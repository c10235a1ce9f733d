package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/pause"
)

var errNothingToFollow = errors.New("no list can be followed")

// session is the life of one slot.
type session struct {
	*Follower
	pool      *pgxpool.Pool
	stream    *stream
	barrier   *visibilityBarrier
	routes    atomic.Pointer[routes] // set before the stream starts
	followers map[string]*listFollower
}

func (f *Follower) newSession(pool *pgxpool.Pool) *session {
	return &session{
		Follower: f, pool: pool, stream: newStream(), followers: map[string]*listFollower{},
		barrier: &visibilityBarrier{pool: pool, inbox: make(chan waiter, barrierBacklog)},
	}
}

func (s *session) run(ctx context.Context) error {
	parts, ctx := errgroup.WithContext(ctx)
	startStream := sync.OnceFunc(func() {
		parts.Go(func() error {
			defer s.stream.close()
			if err := s.stream.open(ctx, s.URL); err != nil {
				return err
			}
			parts.Go(func() error { return s.barrier.run(ctx) })
			d := decoder{routes: &s.routes, barrier: s.barrier, relations: map[uint32]*pglogrepl.RelationMessage{}}
			return s.stream.read(ctx, func(message []byte) error { return d.decode(ctx, message) })
		})
	})
	parts.Go(func() error { return s.supervise(ctx, startStream) })
	err := parts.Wait()
	for _, l := range s.followers {
		s.retire(l, false)
	}
	return err
}

// supervise keeps a list follower for each list that passes its checks. They may start
// before the stream does, since the barrier holds their reloads until it has. There is no
// slot until a list has passed, and it gives up waiting in time: the URL may be of the wrong database.
func (s *session) supervise(ctx context.Context, startStream func()) error {
	for began := time.Now(); len(s.followers) > 0 || time.Since(began) <= s.Patience; {
		position := s.stream.received.Load()
		switch ready, err := s.check(ctx); {
		case err != nil:
			return err
		case len(ready) > 0:
			s.stream.cleared.Store(position)
			s.reconcile(ctx, ready)
			startStream()
		case len(s.followers) > 0:
			return errNothingToFollow
		}
		if pause.For(ctx, s.CheckEvery) != nil {
			return ctx.Err()
		}
	}
	return errNothingToFollow
}

// check returns the lists that can be followed, and reports the others.
func (s *session) check(ctx context.Context) (map[string]plan, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	lists := s.wanted()
	var found catalog
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
		if found, err = readCatalog(ctx, tx, lists); err != nil {
			return err
		}
		return s.checkRetained(ctx, tx)
	})
	if err != nil {
		return nil, err
	}
	ready := map[string]plan{}
	for _, list := range lists {
		p, err := found.publishedPlan(list)
		if err == nil {
			ready[list.Name] = p
			continue
		}
		if l := s.followers[list.Name]; l != nil {
			l.stop() // or it might yet report that all is well
		}
		s.state(list.Name).setProblem(err)
	}
	return ready, nil
}

// checkRetained gives the slot up before it keeps much more log than Postgres
// would anyway, as it does behind a transaction that stays open.
func (s *session) checkRetained(ctx context.Context, tx pgx.Tx) error {
	var excessive bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1
		AND pg_current_wal_lsn() - restart_lsn > 4 * pg_size_bytes(current_setting('max_wal_size')))`, s.stream.slot).Scan(&excessive); err != nil {
		return fmt.Errorf("look at the replication slot: %w", err)
	}
	if excessive {
		return errors.New("the slot was given up, as it held more WAL than 4 times max_wal_size: look for a transaction that stays open")
	}
	return nil
}

func (s *session) reconcile(ctx context.Context, ready map[string]plan) {
	for name, l := range s.followers {
		now, wanted := ready[name]
		if wanted && now.equal(l.plan) && !l.dueForRetry(now.list) {
			l.update(now.list)
			continue
		}
		s.retire(l, wanted)
		delete(s.followers, name)
	}
	var added []*listFollower
	for name, now := range ready {
		if s.followers[name] == nil {
			s.followers[name] = s.newListFollower(now)
			added = append(added, s.followers[name])
		}
	}
	s.reroute()
	for _, l := range added {
		l.start(ctx)
	}
}

// retire stops a list follower. If its list was edited, it may have written a value of
// the old definition after the runner had reloaded that key. So another reload
// is due, which a successor would begin with.
func (s *session) retire(l *listFollower, hasSuccessor bool) {
	l.stop()
	l.state.noLongerFollowing()
	if !hasSuccessor && slices.ContainsFunc(s.Lists(), func(list hotkeys.List) bool {
		return list.Name == l.list.Name && list.Definition() != l.list.Definition()
	}) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.Engine.Coord.RequestReload(ctx, l.list.Name) // failing that, the ttl bounds it
	}
}

func (s *session) reroute() {
	next := routes{}
	for _, l := range s.followers {
		for _, o := range l.origins {
			fold, _ := o.fold()
			next[o.OID] = append(next[o.OID], route{follower: l, column: o.Unquoted, fold: fold})
		}
	}
	s.routes.Store(&next)
}
