package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const idsInOrder = "SELECT string_agg(id, ' ' ORDER BY position) FROM preheat.hot_keys WHERE list = 'shops'"

var addKeys = words("keys add --list shops --json")

func TestKeysKeepTheFilesOrder(t *testing.T) {
	r := shops(t, 2)
	r.RedisURL = ""
	file := writeFile(t, "\ufeffMidnight sale\r\n\r\nName;ID\r\n\"a;b\"; 30\r\nc;007\r\nd;2\r\ne;4\r\n")
	require.Equal(t, 3, parse(t, r.Run(append(addKeys, "--ids-file", file)...), 0).Added)
	require.Zero(t, parse(t, r.Run(append(addKeys, "--ids-file", file)...), 0).Added)
	require.Equal(t, "1 2 30 007 4", text(r, idsInOrder))

	remove := r.Command(words("keys remove --list shops --json --ids-file -")...)
	remove.Stdin = strings.NewReader("007\n1\n99\n")
	require.Equal(t, 2, parse(t, r.Launch(remove).Result(), 0).Removed)
	require.Equal(t, "2 30 4", text(r, idsInOrder))
	require.Equal(t, "2 ids removed, 1 not registered", history(r)[0].Outcome)
}

func TestKeysAddIsAllOrNothing(t *testing.T) {
	r := shops(t, 1)
	r.Exec(`ALTER TABLE preheat.hot_keys ADD CONSTRAINT no_13 CHECK (id <> '13');
		INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES ('top', 'shop:top', 'SELECT 1', '1h')`)
	refused(t, r.Run(append(addKeys, "--ids-file", writeFile(t, "id\n5\n1.23457E+18\n"))...), 1, "line 3")
	refused(t, r.Run(append(addKeys, "--ids", "5,13")...), 1, "no 13")
	refused(t, r.Run(append(addKeys, "--ids", "5,top")...), 1, `list "top" already has 1 of these keys, such as "shop:top"`)
	refused(t, r.Run(words("keys add --list top --ids 5")...), 2, "takes no ids")
	refused(t, r.Run(words("keys add --list nope --ids 5")...), 1, "no such list")
	require.Equal(t, "1", text(r, idsInOrder))
}

func TestKeysAddPassesOverAnIDAddedMeanwhile(t *testing.T) {
	r := shops(t, 1)
	tx, err := r.DB.Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = tx.Rollback(t.Context()) }()
	_, err = tx.Exec(t.Context(), "INSERT INTO preheat.hot_keys VALUES ('shops', '6')")
	require.NoError(t, err)
	add := r.Start(append(addKeys, "--ids", "7,6,5")...)
	r.Await("the command to wait for the insert", func() bool {
		return text(r, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == "1"
	})
	require.NoError(t, tx.Commit(t.Context()))
	require.Equal(t, 2, parse(t, add.Result(), 0).Added)
	require.Equal(t, "1 6 7 5", text(r, idsInOrder))
}

func TestIDsMaySpanLines(t *testing.T) {
	r := shops(t, 1)
	require.Equal(t, 4, parse(t, r.Run(append(addKeys, "--ids", "5\n6,7\n", "--ids", "8")...), 0).Added)
	require.Equal(t, "1 5 6 7 8", text(r, idsInOrder))
}

func TestKeysAddNamesIDsThatTheQueryCannotTake(t *testing.T) {
	r := shops(t, 1)
	require.Contains(t, r.MustRun(words("keys add --list shops --ids 5,five,6.5")...), `2 ids will fail to load, such as "five": malformed id`)
	require.NotContains(t, r.MustRun(words("keys add --list shops --ids 7")...), "fail")
}
