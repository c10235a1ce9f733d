package policy_test

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/policy"
)

var (
	errBadItem   = errors.New("bad item")
	errEndSearch = errors.New("the connection is lost")
)

// flakySource fails any batch that holds a bad item, and every batch from try number lostAt on.
type flakySource struct {
	bad    []int
	lostAt int
	tries  [][]int
	worked []int
}

func (s *flakySource) try(items []int) error {
	if s.tries = append(s.tries, items); s.lostAt > 0 && len(s.tries) >= s.lostAt {
		return errEndSearch
	}
	for _, item := range items {
		if slices.Contains(s.bad, item) {
			return fmt.Errorf("%w %d", errBadItem, item)
		}
	}
	s.worked = append(s.worked, items...)
	return nil
}

func (s *flakySource) isolate(items []int, cause error, probes int, random *rand.Rand) (map[int]error, error) {
	return policy.Isolate(items, cause, policy.Isolation[int]{
		Try:          s.try,
		MayBeOneItem: func(err error) bool { return errors.Is(err, errBadItem) },
		MayProbe:     func(failed int) bool { return failed < probes },
		Perm:         random.Perm,
	})
}

func TestIsolateFindsOneBadItemWithTwoProbes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{2, 3, 250} {
		for range 200 {
			items, source := random.Perm(size), flakySource{bad: []int{random.IntN(size)}}
			failed, err := source.isolate(items, errBadItem, 2, random)
			require.NoError(t, err)
			require.Equal(t, source.bad, slices.Collect(maps.Keys(failed)))
			require.Len(t, source.worked, size-1)
			require.LessOrEqual(t, len(source.tries), 1+2*bits.Len(uint(size)))
		}
	}
}

func TestIsolateAccountsForEveryItem(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 2))
		size := 2 + random.IntN(40)
		items := random.Perm(size)
		given := slices.Clone(items)
		source := flakySource{bad: random.Perm(size)[:random.IntN(size+1)], lostAt: random.IntN(2) * random.IntN(size)}
		failed, err := source.isolate(items, errBadItem, random.IntN(size+1), random)

		require.Equal(t, given, items, "seed %d", seed)
		require.ElementsMatch(t, items, slices.AppendSeq(source.worked, maps.Keys(failed)), "seed %d: each works once, or fails", seed)
		for item, cause := range failed {
			if !errors.Is(cause, err) {
				require.EqualError(t, cause, fmt.Sprint("bad item ", item), "seed %d", seed)
			}
		}
		if source.lostAt > 0 && len(source.tries) >= source.lostAt {
			require.ErrorIs(t, err, errEndSearch, "seed %d", seed)
			require.Len(t, source.tries, source.lostAt, "seed %d", seed)
		} else if len(source.worked) > 0 {
			require.NoError(t, err, "seed %d", seed)
		}
	}
}

func TestIsolateSpendsOnlyItsProbesOnASourceThatIsDown(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for probes := range 20 {
		items := slices.Repeat(random.Perm(20), 3)
		source := flakySource{bad: items}
		failed, err := source.isolate(items, errBadItem, probes, random)
		require.ErrorIs(t, err, policy.ErrNoneWorks)
		require.ErrorIs(t, err, errBadItem)
		require.Len(t, failed, 20)
		require.Len(t, source.tries, probes)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(slices.Concat(source.tries...)))), probes, "one new item each")
	}
}

func TestIsolateTriesNothingWhenTheCauseSaysAll(t *testing.T) {
	random, source := rand.New(rand.NewPCG(4, 4)), flakySource{}
	failed, err := source.isolate([]int{7}, errBadItem, 2, random)
	require.NoError(t, err)
	require.Equal(t, map[int]error{7: errBadItem}, failed)

	failed, err = source.isolate([]int{7, 8}, errEndSearch, 2, random)
	require.Equal(t, errEndSearch, err)
	require.Equal(t, map[int]error{7: err, 8: err}, failed)
	require.Empty(t, source.tries)
}
