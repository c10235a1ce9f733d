package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

// items is shops with two more lists, which have no ids: items, with text ids, and later, whose table is yet to come.
func items(t *testing.T) *rig.Rig {
	r := shops(t, 5)
	r.Exec(`DELETE FROM preheat.hot_keys;
		CREATE TABLE item (sku text PRIMARY KEY);
		INSERT INTO item SELECT 'A-' || n FROM generate_series(1, 2000) n;
		INSERT INTO item VALUES ('apple'), ('sku-1'), ('sku-2'), ('--'), ('auth0|42');
		INSERT INTO preheat.lists (name, key_pattern, query, ttl) VALUES
			('items', 'item:*', 'SELECT sku FROM item WHERE sku = ANY($1)', '1h'),
			('later', 'later:*', 'SELECT sku FROM later WHERE sku = ANY($1)', '1h')`)
	return r
}

func withFile(r *rig.Rig, command, file string) rig.Result {
	cmd := r.Command(words(command + " --json --ids-file -")...)
	cmd.Stdin = strings.NewReader(file)
	return r.Launch(cmd).Result()
}

func skus(from, to int) string {
	var file strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintf(&file, "A-%d\n", n)
	}
	return file.String()
}

func TestJunkIsNeverRegistered(t *testing.T) {
	r := items(t)
	const header, noRow, misfit = "a header or a title", "finds no row", "correct or delete its line"
	for _, c := range []struct{ list, file, want string }{
		{"shops", "shop\n1\n2\n", header},
		{"shops", "Top 100\nshop\n1\n", misfit},
		{"shops", "2024-01-05\n1\n2\n3\n", misfit},
		{"shops", "Sorted by,id\nid,name\n1,a\n", noRow},
		{"shops", "id,sales\n1,5\nTotal,5\n", misfit},
		{"shops", "1\n# seasonal\n2\n", misfit},
		{"shops", "id,name\n1,a\nExported on Monday\n", misfit},
		{"shops", "id\n5\n\"1,234\"\n", misfit},
		{"shops", "id\n5.0\n", noRow},
		{"shops", "1\n99999999999999999999\n", "malformed id"},
		{"shops", "1234567890123450000\n2234567890123450000\n", noRow},
		{"items", "user_id\napple\n", header},
		{"items", "md5\nsku-1\n", header},
		{"items", "id\napple\nid\nsku-1\n", misfit},
		{"items", "A-100|a\nA-101|b\n", noRow},
		{"items", `["A-100"]`, noRow},
		{"items", "[\n\"A-100\",\n\"A-101\"\n]\n", header},
		{"items", "A-100\nA-101\n2 Zeilen\n", misfit},
		{"items", skus(1, 1001) + "Subtotal\n" + skus(1002, 2000), `"Subtotal"`},
		{"items", "apple\nzoe\u0308\n", misfit},
		{"later", "sku\nA-100\n", header},
		{"later", "id\nA-100|a\n", misfit},
		{"later", "id\nA-100\nTotal\n", misfit},
		{"later --skip-checks", "sku\nA-100\n", header},
		{"later --skip-checks", "A-100|a\n", "may not be an id"},
	} {
		refused(t, withFile(r, "keys add --list "+c.list, c.file), 1, c.want)
	}
	require.Equal(t, "0", text(r, "SELECT count(*) FROM preheat.hot_keys"))
}

func TestIDsWithRowsAreTakenHoweverTheyLook(t *testing.T) {
	r := items(t)
	for _, file := range []string{"apple\nsku-1\nsku-2\n", "--\nauth0|42\n", "A-100|\nA-101|\n"} {
		require.Empty(t, parse(t, withFile(r, "keys add --list items", file), 0).Warnings)
	}
	require.Equal(t, "apple sku-1 sku-2 -- auth0|42 A-100 A-101", text(r, "SELECT string_agg(id, ' ' ORDER BY position) FROM preheat.hot_keys"))
}

func TestKeysAddTakesIDsWhoseRowsAreToCome(t *testing.T) {
	r := items(t)
	require.Equal(t, []string{`the query finds no row for 1 of the 2 ids tried, such as ["A-9999"]`},
		parse(t, withFile(r, "keys add --list items", "A-9999\nA-1\n"), 0).Warnings)
	require.Equal(t, 2, parse(t, withFile(r, "keys add --list items --skip-checks", "id\nauth0|43\npear\n"), 0).Added)

	added := parse(t, withFile(r, "keys add --list later", "A-1\nA-2\n"), 0)
	require.Equal(t, 2, added.Added)
	require.Contains(t, added.Warnings[0], "could not be tried")
}

func TestOtherCommandsTakeTheIDsOfDeletedRows(t *testing.T) {
	r := items(t)
	for _, command := range []string{"verify", "expire", "warm --dry-run", "keys remove"} {
		result := withFile(r, command+" --list shops", "98\n99\n")
		parse(t, result, 0)
		require.Contains(t, result.Stderr, `no row for 2 of the 2 ids tried, such as ["98" "99"]`)
		refused(t, withFile(r, command+" --list items", "sku\nA-9999\n"), 1, "a header or a title")
		refused(t, withFile(r, command+" --list shops", "id\n5.0\n"), 1, "malformed id")
	}
	r.Exec("INSERT INTO preheat.hot_keys (list, id) VALUES ('shops', 'Total')")
	require.Equal(t, 1, parse(t, withFile(r, "keys remove --list shops", "Total\n1\n"), 0).Removed)
}
