package hotkeys

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"
)

const (
	idsPerStatement = 100_000
	// lookupCost is about how many ids can be read in order while one is looked up.
	lookupCost = 4
)

// AddIDs registers ids after the list's others, in their order: all of them, or
// none. It returns how many were new.
func (r *Registry) AddIDs(ctx context.Context, list string, ids *IDSet) (added int, err error) {
	return r.editIDs(ctx, list, ids, `
		INSERT INTO preheat.hot_keys (list, id) SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING`)
}

// RemoveIDs removes all of the ids, or none. It returns how many had been registered.
func (r *Registry) RemoveIDs(ctx context.Context, list string, ids *IDSet) (removed int, err error) {
	return r.editIDs(ctx, list, ids, "DELETE FROM preheat.hot_keys WHERE list = $1 AND id = ANY($2::text[])")
}

func (r *Registry) editIDs(ctx context.Context, list string, ids *IDSet, sql string) (affected int, err error) {
	err = pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
		// Two edits that took the same ids in different orders would deadlock.
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('preheat.hot_keys'), hashtext($1))", list); err != nil {
			return err
		}
		for from := 0; from < ids.Len(); from += idsPerStatement {
			tag, err := tx.Exec(ctx, sql, list, ids.Range(from, min(from+idsPerStatement, ids.Len())))
			if err != nil {
				return err
			}
			affected += int(tag.RowsAffected())
		}
		return nil
	})
	return affected, editError(list, err)
}

// EachOf passes visit those of ids that the list has in hot_keys, and perhaps
// others. A few ids cost little, however many the list has.
func (r *Registry) EachOf(ctx context.Context, list List, ids *IDSet, visit func(id []byte) error) error {
	if ids.Len() > min(idsPerStatement, list.IDCount/lookupCost) {
		return r.EachID(ctx, list.Name, visit)
	}
	// The lateral join uses the index even before a bulk insert has been analyzed.
	rows, _ := r.pool.Query(ctx, `
		SELECT asked FROM unnest($2::text[]) asked,
		LATERAL (SELECT FROM preheat.hot_keys WHERE list = $1 AND id = asked LIMIT 1) found`, list.Name, ids.Range(0, ids.Len()))
	var id []byte
	if _, err := pgx.ForEachRow(rows, []any{&id}, func() error { return visit(id) }); err != nil {
		return fmt.Errorf("read preheat.hot_keys: %w", err)
	}
	return nil
}

// Pick returns up to n ids at random, in their order.
func (s *IDSet) Pick(n int) *IDSet {
	if n >= s.Len() {
		return s
	}
	picked := NewIDSet(n)
	for i := 0; picked.Len() < n; i++ {
		if rand.IntN(s.Len()-i) < n-picked.Len() {
			_ = picked.Add([]byte(s.At(i))) // a subset is within the limits
		}
	}
	return picked
}
