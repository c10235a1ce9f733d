package follow

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestVisibilityAgreesWithPostgresAcrossWraparound(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), rig.Database(t))
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close(t.Context())) }()
	for _, middle := range []uint64{1000, 1 << 31, 1<<32 - 12, 1 << 32, 1<<32 + 12, 7 << 32} {
		text := fmt.Sprintf("%d:%d:%[1]d,%[3]d,%[4]d", middle-8, middle+8, middle-2, middle+5)
		now, err := parseSnapshot(text)
		require.NoError(t, err)
		for xid := middle - 20; xid < middle+20; xid++ {
			var visible bool
			require.NoError(t, conn.QueryRow(t.Context(),
				"SELECT pg_visible_in_snapshot($1::text::xid8, $2::text::pg_snapshot)", fmt.Sprint(xid), text).Scan(&visible))
			require.Equal(t, visible, now.shows(uint32(xid)), "%d in %s", xid, text)
		}
	}
}

func TestOnlyAWaiterInOrderWaitsForOthers(t *testing.T) {
	var released []string
	named := func(name string, xid uint32, inOrder bool) waiter {
		return waiter{xid: xid, inOrder: inOrder, release: func() { released = append(released, name) }}
	}
	waiting := []waiter{named("first", noTransaction, true), named("hidden", 10, false), named("reload", noTransaction, true), named("later", 11, false)}
	partly := snapshot{xmin: 10, xmax: 12, running: []uint64{10}}

	waiting = releaseVisible(waiting, partly, true)
	require.Equal(t, []string{"later"}, released)
	waiting = releaseVisible(waiting, partly, false)
	require.Equal(t, []string{"later", "first"}, released)
	require.Empty(t, releaseVisible(waiting, snapshot{xmin: 12, xmax: 12}, false))
	require.Equal(t, []string{"later", "first", "hidden", "reload"}, released)
}
