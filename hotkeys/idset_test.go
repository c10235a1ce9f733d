package hotkeys

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIDSetAgreesWithAMap(t *testing.T) {
	random, set := rand.New(rand.NewPCG(3, 4)), NewIDSet(0)
	positions := map[string]int{}
	var order []string
	for range 20_000 {
		id := strconv.Itoa(random.IntN(9000))
		want, known := positions[id]
		got, found := set.Index(id)
		require.True(t, found == known && (!found || got == want), id)
		if require.NoError(t, set.Add([]byte(id))); !known {
			positions[id], order = len(order), append(order, id)
		}
	}
	require.Equal(t, order, set.Range(0, set.Len()))
	require.ErrorContains(t, set.Add([]byte(strings.Repeat("x", MaxIDBytes+1))), "limit of 512 bytes")
}

func TestNewIDsAreFoundWheneverTheyWereAdded(t *testing.T) {
	set := NewIDSet(0)
	for id := range 1000 {
		require.NoError(t, set.AddNew([]byte(strconv.Itoa(id))))
		if id >= 500 {
			position, found := set.Index(strconv.Itoa(id / 2))
			require.True(t, found && position == id/2, id)
		}
	}
	position, _ := set.Index("999")
	require.Equal(t, 999, position)
}

func TestUnionKeepsTheFirstSetInFront(t *testing.T) {
	first, _ := IDSetOf("3", "1")
	second, _ := IDSetOf("1", "2", "3", "4")
	all, err := Union(first, second)
	require.NoError(t, err)
	require.Equal(t, []string{"3", "1", "2", "4"}, all.Range(0, all.Len()))
	require.Equal(t, []string{"3", "2"}, all.Sample(2))
}
