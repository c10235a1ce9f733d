package follow

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/preheatd/preheatd/hotkeys"
)

// Publication is the name of the publication that preheatd reads.
const Publication = "preheatd"

// entry is one element of a list's follow.
type entry struct{ schema, table, column string }

const identifier = `\s*("(?:[^"]|"")+"|[^".\s]+)\s*`

var entrySyntax = regexp.MustCompile(`^` + identifier + `\.` + identifier + `\.` + identifier + `$`)

func parseEntry(text string) (entry, error) {
	parts := entrySyntax.FindStringSubmatch(text)
	if parts == nil {
		return entry{}, fmt.Errorf("follow entry %q is not schema.table.column", text)
	}
	return entry{unquote(parts[1]), unquote(parts[2]), unquote(parts[3])}, nil
}

// unquote reads a name as SQL does, which folds only ASCII letters.
func unquote(name string) string {
	if name[0] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// Values of pg_class.relkind.
const (
	ordinaryTable    = "r"
	partitionedTable = "p"
)

// table is a followed table, or a partition or child of one, as catalog.sql returns it.
type table struct {
	Entry  int
	Kind   string
	Logged bool

	HasPrimaryKey     bool
	HasIdentity       bool
	GeneratedIdentity bool // and the server would refuse updates for it

	Generated bool // the column is
	Carried   bool // the column is, by deletes
	column
}

// column is a table's followed column.
type column struct {
	OID         uint32 // of the table
	Table, Name string // quoted for SQL; Name is empty if there is no such column
	Unquoted    string // the name as the stream gives it
	idType
	// Memberships changes if the table leaves the publication, even for a moment.
	Memberships string
	Filtered    bool
}

func (c column) String() string { return c.Table + "." + c.Name }

//go:embed catalog.sql
var catalogSQL string

// readTables returns the table of each entry of the lists, followed by its descendants.
func readTables(ctx context.Context, tx pgx.Tx, lists []hotkeys.List) (map[string][]table, error) {
	var entries, schemas, names, columns []string
	trees := map[string][]table{}
	for _, list := range lists {
		for _, text := range list.Follow {
			if e, err := parseEntry(text); err == nil && trees[text] == nil {
				entries, trees[text] = append(entries, text), []table{}
				schemas, names, columns = append(schemas, e.schema), append(names, e.table), append(columns, e.column)
			}
		}
	}
	rows, _ := tx.Query(ctx, catalogSQL, schemas, names, columns, Publication)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[table])
	if err != nil {
		return nil, fmt.Errorf("look up the followed tables: %w", err)
	}
	for _, t := range tables {
		trees[entries[t.Entry]] = append(trees[entries[t.Entry]], t)
	}
	return trees, nil
}

// server is the settings that following depends on.
type server struct {
	Standby          bool
	WALLevel         string
	Senders          bool
	SynchronousNames string

	// Version changes whenever the publication's options are set. It is empty if there is none.
	Version   string
	AllTables bool
	// Complete means that every kind of change is sent, under its own partition's
	// name. Sent under the root's, the TRUNCATE of a partition would be left out.
	Complete bool
}

func readServer(ctx context.Context, tx pgx.Tx) (server, error) {
	rows, _ := tx.Query(ctx, `
		SELECT pg_is_in_recovery(), current_setting('wal_level'),
		       current_setting('max_wal_senders') <> '0' AND current_setting('max_replication_slots') <> '0',
		       current_setting('synchronous_standby_names'),
		       coalesce(p.oid || '/' || p.xmin::text, ''), coalesce(puballtables, false),
		       coalesce(pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot, false)
		FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = $1`, Publication)
	s, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[server])
	if err != nil {
		return s, fmt.Errorf("read the followed server's settings: %w", err)
	}
	return s, nil
}
