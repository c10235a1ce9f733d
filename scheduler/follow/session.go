package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	routes    atomic.Pointer[routes]
	followers map[string]*listFollower
}

// followed is a list that has passed its checks.
type followed struct {
	list hotkeys.List
	plan plan
}

func (f *Follower) newSession(pool *pgxpool.Pool) *session {
	s := &session{
		Follower: f, pool: pool, stream: newStream(), followers: map[string]*listFollower{},
		barrier: &visibilityBarrier{pool: pool, inbox: make(chan waiter, barrierBacklog)},
	}
	s.routes.Store(&routes{})
	return s
}

func (s *session) run(ctx context.Context) error {
	if err := s.awaitList(ctx); err != nil {
		return err
	}
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		defer s.stream.close()
		if err := s.stream.open(ctx, s.URL); err != nil {
			return err
		}
		parts.Go(func() error { return s.barrier.run(ctx) })
		d := decoder{routes: &s.routes, barrier: s.barrier, relations: map[uint32]*pglogrepl.RelationMessage{}}
		return s.stream.read(ctx, func(message []byte) error { return d.decode(ctx, message) })
	})
	parts.Go(func() error { return s.supervise(ctx) })
	err := parts.Wait()
	for _, l := range s.followers {
		s.retire(l, false)
	}
	return err
}

// awaitList waits for a list that passes its checks, so that there is no slot
// until it would be of use. It gives up in time: the URL may be of the wrong database.
func (s *session) awaitList(ctx context.Context) error {
	for began := time.Now(); time.Since(began) <= s.Patience; {
		if ready, err := s.check(ctx); err != nil || len(ready) > 0 {
			return err
		}
		if pause.For(ctx, s.CheckEvery) != nil {
			return ctx.Err()
		}
	}
	return errNothingToFollow
}

// supervise keeps a list follower for each list that passes its checks. They may start
// before the stream does, since the barrier holds their reloads until it has.
func (s *session) supervise(ctx context.Context) error {
	for {
		position := s.stream.received.Load()
		ready, err := s.check(ctx)
		if err != nil {
			return err
		}
		if len(ready) == 0 {
			return errNothingToFollow
		}
		s.stream.cleared.Store(position)
		s.reconcile(ctx, ready)
		if pause.For(ctx, s.CheckEvery) != nil {
			return ctx.Err()
		}
	}
}

// check returns the lists that can be followed, and reports the others.
func (s *session) check(ctx context.Context) (map[string]followed, error) {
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
	ready := map[string]followed{}
	for _, list := range lists {
		p, err := found.publishedPlan(list)
		if err == nil {
			ready[list.Name] = followed{list, p}
			continue
		}
		if l := s.followers[list.Name]; l != nil {
			l.stop() // or it might yet report that all is well
		}
		s.setProblem(list.Name, err)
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

func (s *session) reconcile(ctx context.Context, ready map[string]followed) {
	changed := false
	for name, l := range s.followers {
		now, wanted := ready[name]
		if wanted && now.list.RunsLike(l.list) && now.plan.equal(l.plan) && !l.dueForRetry(now.list) {
			l.latest.Store(&now.list)
			continue
		}
		s.retire(l, wanted)
		delete(s.followers, name)
		changed = true
	}
	var added []*listFollower
	for name, now := range ready {
		if s.followers[name] == nil {
			s.followers[name] = s.newListFollower(now.list, now.plan)
			added, changed = append(added, s.followers[name]), true
		}
	}
	if changed {
		s.reroute()
	}
	for _, l := range added {
		l.start(ctx)
	}
}

// retire stops a list follower. If its list was edited, it may have written a value of
// the old definition after the runner had reloaded that key. So another reload
// is due, which a successor would begin with.
func (s *session) retire(l *listFollower, hasSuccessor bool) {
	l.stop()
	s.noLongerFollowing(l.list.Name)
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
		for _, o := range l.plan.origins {
			fold, _ := o.idType.fold()
			next[o.oid] = append(next[o.oid], route{follower: l, column: o.column, fold: fold})
		}
	}
	s.routes.Store(&next)
}
