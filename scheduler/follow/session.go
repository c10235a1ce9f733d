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
	pool   *pgxpool.Pool
	stream *stream
	gate   *gate
	routes atomic.Pointer[routes]
	tails  map[string]*tail
}

// followed is a list that has passed its checks.
type followed struct {
	list hotkeys.List
	plan plan
}

func (f *Follower) newSession(pool *pgxpool.Pool) *session {
	s := &session{
		Follower: f, pool: pool, stream: newStream(), tails: map[string]*tail{},
		gate: &gate{pool: pool, inbox: make(chan waiter, gateBacklog)},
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
		parts.Go(func() error { return s.gate.run(ctx) })
		d := decoder{routes: &s.routes, gate: s.gate, relations: map[uint32]*pglogrepl.RelationMessage{}}
		return s.stream.read(ctx, func(message []byte) error { return d.decode(ctx, message) })
	})
	parts.Go(func() error { return s.supervise(ctx) })
	err := parts.Wait()
	for _, t := range s.tails {
		s.retire(t, false)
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

// supervise keeps a tail for each list that passes its checks. Tails may start
// before the stream does, since the gate holds their reloads until it has.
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
	var found survey
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
		if found, err = takeSurvey(ctx, tx, lists); err != nil {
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
		if t := s.tails[list.Name]; t != nil {
			t.stop() // or it might yet report that all is well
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
	for name, t := range s.tails {
		now, wanted := ready[name]
		if wanted && now.list.RunsLike(t.list) && now.plan.equal(t.plan) && !t.dueForRetry(now.list) {
			t.latest.Store(&now.list)
			continue
		}
		s.retire(t, wanted)
		delete(s.tails, name)
		changed = true
	}
	var added []*tail
	for name, now := range ready {
		if s.tails[name] == nil {
			s.tails[name] = s.newTail(now.list, now.plan)
			added, changed = append(added, s.tails[name]), true
		}
	}
	if changed {
		s.reroute()
	}
	for _, t := range added {
		t.start(ctx)
	}
}

// retire stops a tail. If its list was edited, it may have written a value of
// the old definition after the runner had reloaded that key. So another reload
// is due, which a successor would begin with.
func (s *session) retire(t *tail, hasSuccessor bool) {
	t.stop()
	s.noLongerFollowing(t.list.Name)
	if !hasSuccessor && slices.ContainsFunc(s.Lists(), func(list hotkeys.List) bool {
		return list.Name == t.list.Name && list.Definition() != t.list.Definition()
	}) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.Engine.Coord.RequestReload(ctx, t.list.Name) // failing that, the ttl bounds it
	}
}

func (s *session) reroute() {
	next := routes{}
	for _, t := range s.tails {
		for _, o := range t.plan.origins {
			fold, _ := o.idType.fold()
			next[o.oid] = append(next[o.oid], route{tail: t, column: o.column, fold: fold})
		}
	}
	s.routes.Store(&next)
}
