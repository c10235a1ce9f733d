package policy

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
)

func applicationMarkerStays(l *list) {
	l.create(5)
	l.sql("DELETE FROM @ WHERE id <= 4")
	l.write("old", time.Minute, 5)
	l.Set(l.key(1), "", 2*time.Minute)
	l.Set(l.key(2), "", noTTL)
	l.Set(l.key(3), `""`, 2*time.Minute)
	l.Set(l.key(4), "null", 2*time.Minute)
	missing := upTo(4)
	markers := l.values(missing...)
	stay := func() bool { return slices.Equal(markers, l.values(missing...)) }

	p := pace{3 * time.Minute, 170 * time.Second} // a TTL of 2 minutes is due from the start
	l.start(p)
	l.rename("new")
	l.refreshed("the key with a row holds new", func() bool { return l.hold("new", 5) })
	if !l.warmed() {
		l.Throughout(p.period(), "the markers stay", stay)
	}
	require.Equal(l.T, markers, l.values(missing...))
	require.True(l.T, l.persistent(2))

	l.sql("INSERT INTO @ SELECT id, 'new' FROM generate_series(1, 4) id")
	l.refreshed("the rows replace the markers", func() bool { return l.hold("new", l.ids...) })
}

func noKey(value string) bool { return value == absent }

// marker reports whether a value is a wrapper without a row.
func marker(value string) bool {
	return strings.HasPrefix(value, "{") && !strings.Contains(value, `"name"`)
}

func noRowLeaves(wanted func(value string) bool, set ...string) func(*list) {
	return func(l *list) {
		const kept, deleted, inserted = 1, 2, 3
		l.create(3)
		l.sql("DELETE FROM @ WHERE id = $1", inserted)
		l.start(often, set...)
		l.refreshed("the first fills", func() bool { return l.hold("old", kept, deleted) && wanted(l.value(inserted)) })
		if !l.warmed() {
			l.Throughout(3*time.Second, "the id without a row stays so", func() bool { return wanted(l.value(inserted)) })
		}

		l.sql("UPDATE @ SET id = $1 WHERE id = $2", inserted, deleted)
		l.refreshed("one row to come and one to go", func() bool { return l.hold("old", kept, inserted) && wanted(l.value(deleted)) })
	}
}

func TestClientWritesMarkersOnlyForReadersThatKnowThem(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		format format
		wanted func(string) bool
	}{{keyv, noKey}, {cachified, noKey}, {template, noKey}, {envelope, marker}, {hutool, marker}} {
		t.Run(c.format.name, func(t *testing.T) {
			l := w.newList(t, byDaemon, c.format)
			cache, err := client.New(l.Redis, func(context.Context, []int64) (map[int64]struct{ Name string }, error) {
				return nil, nil
			}, client.Config{KeyPattern: l.prefix + "*", Format: c.format.format, TTL: time.Minute})
			require.NoError(t, err)
			defer func() { require.NoError(t, cache.Close()) }()

			result, err := cache.Get(t.Context(), 1)
			require.NoError(t, err)
			require.Equal(t, client.NotFound, result.State)
			require.True(t, c.wanted(l.value(1)), "the key holds %s", l.value(1))
		})
	}
}
