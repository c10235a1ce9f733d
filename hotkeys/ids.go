package hotkeys

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const idsPerStatement = 100_000

// AddIDs registers ids after the list's others, in their order: all of them, or
// none. It returns how many were new.
func (r *Registry) AddIDs(ctx context.Context, list List, ids *IDSet) (added int, err error) {
	// COPY is the quickest way in, but cannot pass over an id that someone has just added.
	added, err = r.copyNewIDs(ctx, list, ids)
	if violation, ok := errors.AsType[*pgconn.PgError](err); ok && violation.ConstraintName == "hot_keys_pkey" {
		added, err = r.execOnIDs(ctx, list.Name, ids, "INSERT INTO preheat.hot_keys (list, id) SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING")
	}
	return added, listError(list.Name, err)
}

// RemoveIDs removes all of the ids, or none. It returns how many had been registered.
func (r *Registry) RemoveIDs(ctx context.Context, list string, ids *IDSet) (removed int, err error) {
	removed, err = r.execOnIDs(ctx, list, ids, "DELETE FROM preheat.hot_keys WHERE list = $1 AND id = ANY($2::text[])")
	return removed, listError(list, err)
}

func (r *Registry) copyNewIDs(ctx context.Context, list List, ids *IDSet) (int, error) {
	known, err := r.members(ctx, list, ids)
	if err != nil {
		return 0, err
	}
	next, row := 0, []any{list.Name, nil}
	return ids.Len() - known.Count, r.editIDs(ctx, list.Name, func(tx pgx.Tx) error {
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"preheat", "hot_keys"}, []string{"list", "id"}, pgx.CopyFromFunc(func() ([]any, error) {
			for ; next < ids.Len(); next++ {
				if !known.Has[next] {
					row[1], next = ids.At(next), next+1
					return row, nil
				}
			}
			return nil, nil
		}))
		return err
	})
}

func (r *Registry) execOnIDs(ctx context.Context, list string, ids *IDSet, sql string) (affected int, err error) {
	err = r.editIDs(ctx, list, func(tx pgx.Tx) error {
		for from := 0; from < ids.Len(); from += idsPerStatement {
			tag, err := tx.Exec(ctx, sql, list, ids.Range(from, min(from+idsPerStatement, ids.Len())))
			if err != nil {
				return err
			}
			affected += int(tag.RowsAffected())
		}
		return nil
	})
	return affected, err
}

func (r *Registry) editIDs(ctx context.Context, list string, edit func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
		// Two edits that took the same ids in different orders would deadlock.
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('preheat.hot_keys'), hashtext($1))", list); err != nil {
			return err
		}
		return edit(tx)
	})
}
