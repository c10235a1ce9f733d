package hotkeys

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// shops is a list with the ids 1 to 100 in hot_keys, and 105 down to 96 from its ids_query.
type shops struct {
	*rig.Rig
	*IDSources
	queries atomic.Int32 // runs of ids_query
}

func newShops(t *testing.T) *shops {
	t.Parallel()
	s := &shops{Rig: rig.On(t, rig.Database(t), "", nil)}
	s.Exec(`CREATE TABLE hot AS SELECT generate_series(96, 105) AS id;
		CREATE FUNCTION hottest() RETURNS SETOF int LANGUAGE plpgsql AS $$
		BEGIN RAISE NOTICE 'ran'; RETURN QUERY SELECT id FROM hot ORDER BY id DESC; END $$;
		INSERT INTO preheat.lists (name, key_pattern, query, ttl, ids_query) VALUES ('shops', 'shop:*', '$1', '1 hour', 'SELECT hottest()');
		INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', generate_series(1, 100)`)
	config := s.DB.Config()
	config.ConnConfig.OnNotice = func(*pgconn.PgConn, *pgconn.Notice) { s.queries.Add(1) }
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	s.IDSources = NewIDSources(NewRegistry(pool), postgres.New(pool, pool, 2, rig.Patience))
	return s
}

func (s *shops) list() List {
	list, err := s.registry.List(s.T.Context(), "shops")
	require.NoError(s.T, err)
	return list
}

func (s *shops) update(sub *Subscription, list List) *IDSet {
	s.T.Helper()
	ids, complete, err := sub.Update(s.T.Context(), list)
	require.NoError(s.T, err)
	require.True(s.T, complete)
	return ids
}

// without returns the ids of one set that the other lacks.
func without(ids, other *IDSet) []string {
	return slices.DeleteFunc(ids.Range(0, ids.Len()), func(id string) bool { _, found := other.Index(id); return found })
}

func TestSixteenShardsAndTheWholeListShareOneRead(t *testing.T) {
	s := newShops(t)
	list, whole, twin := s.list(), s.Subscribe("shops", 0, 1), s.Subscribe("shops", 0, 1)
	subs, sets := make([]*Subscription, 16), make([]*IDSet, 16)
	for shard := range subs {
		subs[shard] = s.Subscribe("shops", shard, 16)
	}
	var runners errgroup.Group
	for shard, sub := range subs {
		runners.Go(func() (err error) { sets[shard], _, err = sub.Update(t.Context(), list); return err })
	}
	require.NoError(t, runners.Wait())
	all := s.update(whole, list)
	require.Same(t, all, s.update(twin, list))
	require.EqualValues(t, 1, s.queries.Load())
	require.Equal(t, 105, all.Len())
	require.Equal(t, []string{"97", "96", "1", "2"}, all.Range(8, 12))
	for shard, ids := range sets {
		want := slices.DeleteFunc(all.Range(0, all.Len()), func(id string) bool { return ShardOf([]byte(id), 16) != shard })
		require.Equal(t, want, ids.Range(0, ids.Len()))
		require.False(t, subs[shard].Stale(list))
	}

	s.Exec("UPDATE preheat.hot_keys SET id = 'new' WHERE id = '7'")
	list = s.list()
	edited := s.update(whole, list)
	require.Equal(t, []string{"new"}, without(edited, all))
	require.Equal(t, []string{"7"}, without(all, edited))
	s.Begin("LOCK preheat.hot_keys") // the shards need no read of their own
	for shard, sub := range subs {
		require.True(t, sub.Stale(list))
		require.Equal(t, shard == ShardOf([]byte("7"), 16) || shard == ShardOf([]byte("new"), 16), s.update(sub, list) != sets[shard])
	}
	require.EqualValues(t, 1, s.queries.Load())
}

func TestOnlyWhatIsSubscribedToIsKept(t *testing.T) {
	s := newShops(t)
	first := s.Subscribe("shops", 0, 2)
	ids := s.update(first, s.list())
	second := s.Subscribe("shops", 1, 2)
	require.Equal(t, 105, ids.Len()+s.update(second, s.list()).Len(), "a latecomer gets its ids at once")
	require.Same(t, ids, s.update(first, s.list()))

	first.Close()
	require.Equal(t, []*part{second.part}, s.byList["shops"].parts)
	second.Close()
	require.Empty(t, s.byList)
}

func TestASubscriberThatLagsUndoesNothing(t *testing.T) {
	s := newShops(t)
	old, quick, slow := s.list(), s.Subscribe("shops", 0, 1), s.Subscribe("shops", 0, 1)
	s.update(slow, old)
	s.Exec("UPDATE preheat.lists SET ids_query = 'SELECT hottest() + 100'; DELETE FROM preheat.hot_keys WHERE id = '1'")
	ids := s.update(quick, s.list())
	require.Equal(t, "205", ids.At(0))
	s.Begin("LOCK preheat.hot_keys")
	require.Same(t, ids, s.update(slow, old))
	require.EqualValues(t, 2, s.queries.Load())
}

func TestAFailedIDsQueryLeavesItsLastResultAndTellsEverySubscriber(t *testing.T) {
	s := newShops(t)
	one, other := s.Subscribe("shops", 0, 1), s.Subscribe("shops", 0, 1)
	ids := s.update(one, s.list())
	s.update(other, s.list())
	s.Exec("UPDATE preheat.lists SET ids_query = 'SELECT id FROM typo'")
	for _, sub := range []*Subscription{one, other} {
		require.True(t, sub.Stale(s.list()))
		last, complete, err := sub.Update(t.Context(), s.list())
		require.ErrorContains(t, err, "typo")
		require.Same(t, ids, last)
		require.False(t, complete)
	}
	s.Exec("UPDATE preheat.lists SET ids_query = NULL")
	require.Equal(t, []string{"105", "104", "103", "102", "101"}, without(ids, s.update(one, s.list())))
}

func TestIDsQueryRunsAgainAfterHalfTheTTL(t *testing.T) {
	s := newShops(t)
	s.Exec("UPDATE preheat.lists SET ttl = '2 seconds'")
	list, sub := s.list(), s.Subscribe("shops", 0, 1)
	before := s.update(sub, list)
	s.Exec("INSERT INTO hot VALUES (200)")
	s.Await("the query to come due", func() bool { return sub.Stale(list) })
	require.Equal(t, []string{"200"}, without(s.update(sub, list), before))
}

func TestASubscriberThatLeavesDuringItsReadFailsNoOther(t *testing.T) {
	s := newShops(t)
	list, leaver, stayer := s.list(), s.Subscribe("shops", 0, 2), s.Subscribe("shops", 0, 1)
	lock := s.Begin("LOCK hot")
	ctx, leave := context.WithCancel(t.Context())
	var reader errgroup.Group
	reader.Go(func() error { _, _, err := leaver.Update(ctx, list); return err })
	s.Await("the query to begin", func() bool { return s.queries.Load() == 1 })
	require.True(t, stayer.Stale(list), "and it does not wait")
	leave()
	leaver.Close()
	require.ErrorIs(t, reader.Wait(), context.Canceled)
	require.NoError(t, lock.Rollback(t.Context()))
	require.Equal(t, 105, s.update(stayer, list).Len())
}

func TestAFeedGivesEachIDOnceInOrder(t *testing.T) {
	s := newShops(t)
	s.Exec("UPDATE preheat.lists SET ids_query = NULL")
	for _, count := range []int{0, 100, chunkIDs, 2*chunkIDs + 1} {
		s.Exec("DELETE FROM preheat.hot_keys; INSERT INTO preheat.hot_keys (list, id) SELECT 'shops', generate_series(1, " + strconv.Itoa(count) + ")")
		want, err := s.Read(t.Context(), s.list())
		require.NoError(t, err)
		require.Equal(t, count, want.Len())
		streamed, err := s.All(t.Context(), s.list())
		require.NoError(t, err)
		for _, scope := range []Scope{streamed, AllOf(want)} {
			feed, got := scope.Feed(t.Context(), func(err error) { t.Error(err) }), []string{}
			s.Await("the feed to close", func() bool {
				ids, open := feed.Take(1500)
				got = append(got, ids...)
				return !open
			})
			require.Equal(t, want.Range(0, count), got)
		}
	}
}

func TestPositionsAgreeWithASearch(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	some := func() (ids []string) {
		for id := range random.IntN(12) {
			if random.IntN(4) > 0 {
				ids = slices.Insert(ids, max(0, len(ids)-random.IntN(8)/6*random.IntN(9)), strconv.Itoa(id))
			}
		}
		return ids
	}
	for range 2000 {
		before, after := some(), some()
		old, _ := IDSetOf(before...)
		ids, _ := IDSetOf(after...)
		var got, want []int
		for _, was := range ids.PositionsIn(old) {
			got = append(got, was)
		}
		for _, id := range after {
			want = append(want, slices.Index(before, id))
		}
		require.Equal(t, want, got, "%v to %v", before, after)
	}
}
