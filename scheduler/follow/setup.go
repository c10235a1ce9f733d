package follow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/connect/sqlstate"
)

// SetupResult is what [Setup] did, or would do.
type SetupResult struct {
	Statements []string `json:"statements"`
	// Lists are those that can be followed afterwards.
	Lists []string `json:"lists"`
	// Refused gives the cause and the fix for each other list with follow.
	Refused map[string]string `json:"refused"`
}

// Setup makes the publication hold the tables that the lists follow, and no
// others, in one transaction. A list that is refused adds none of its tables.
func Setup(ctx context.Context, pool *pgxpool.Pool, lists []hotkeys.List, dryRun bool) (SetupResult, error) {
	result := SetupResult{Statements: []string{}, Lists: []string{}, Refused: map[string]string{}}
	lists = slices.DeleteFunc(slices.Clone(lists), func(list hotkeys.List) bool { return len(list.Follow) == 0 })
	err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// Two runs take turns. Neither waits long for a table, since other DDL would queue behind it.
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('preheatd follow setup')); SET LOCAL lock_timeout = '10s'"); err != nil {
			return err
		}
		s, err := readCatalog(ctx, tx, lists)
		if err != nil {
			return err
		}
		wanted := map[string]bool{}
		for _, list := range lists {
			p, err := s.plan(list)
			if err != nil {
				result.Refused[list.Name] = err.Error()
				continue
			}
			result.Lists = append(result.Lists, list.Name)
			for _, name := range p.publish {
				wanted[name] = true
			}
		}
		members, err := readMembers(ctx, tx)
		if err != nil {
			return err
		}
		result.Statements = append(result.Statements, s.statements(members, wanted)...)
		if dryRun {
			return nil
		}
		return execute(ctx, tx, result.Statements)
	})
	return result, err
}

func execute(ctx context.Context, tx pgx.Tx, statements []string) error {
	for _, statement := range statements {
		_, err := tx.Exec(ctx, statement)
		if sqlstate.Is(err, pgerrcode.InsufficientPrivilege) {
			err = fmt.Errorf("%w; connect as a role that owns the tables and the publication and has CREATE on the database, "+
				"or have one run what --dry-run prints", err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// member is a table that the publication names.
type member struct {
	Name     string
	Filtered bool // by rows or columns
}

func readMembers(ctx context.Context, tx pgx.Tx) ([]member, error) {
	rows, _ := tx.Query(ctx, `
		SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname), jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}'
		FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid JOIN pg_class c ON c.oid = r.prrelid
		WHERE p.pubname = $1 ORDER BY 1`, Publication)
	members, err := pgx.CollectRows(rows, pgx.RowToStructByPos[member])
	if err != nil {
		return nil, fmt.Errorf("read the publication's tables: %w", err)
	}
	return members, nil
}

// statements touches only what must change, since each change reloads the lists that it concerns.
func (s server) statements(members []member, wanted map[string]bool) (sql []string) {
	const alter = "ALTER PUBLICATION " + Publication
	missing := maps.Clone(wanted)
	var surplus []string
	for _, m := range members {
		if wanted[m.Name] && !m.Filtered {
			delete(missing, m.Name)
		} else {
			surplus = append(surplus, m.Name)
		}
	}
	only := func(names []string) string { return "TABLE ONLY " + strings.Join(names, ", ONLY ") }
	added := only(slices.Sorted(maps.Keys(missing)))

	if s.Version == "" {
		if len(missing) > 0 {
			sql = append(sql, "CREATE PUBLICATION "+Publication+" FOR "+added)
		}
		return sql
	}
	if len(surplus) > 0 {
		sql = append(sql, alter+" DROP "+only(surplus))
	}
	if !s.Complete {
		sql = append(sql, alter+" SET (publish = 'insert, update, delete, truncate', publish_via_partition_root = false)")
	}
	if len(missing) > 0 && !s.AllTables {
		sql = append(sql, alter+" ADD "+added)
	}
	return sql
}
