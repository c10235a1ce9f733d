package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/preheatd/preheatd/internal/connect/sqlstate"
)

// ErrListExists is the refusal to add a list under a name that is taken.
var ErrListExists = errors.New(`a list of that name exists; change it with "lists show" and "lists apply"`)

var errRefreshAhead = errors.New("refresh_ahead must be more than 0 and less than ttl")

// freePattern lets another list take a pattern within the same transaction.
const freePattern = `UPDATE preheat.lists SET key_pattern = gen_random_uuid() || CASE WHEN key_pattern LIKE '%*%' THEN '*' ELSE '' END WHERE name = $1`

// Commit makes all of the edits, or none.
func (r *Registry) Commit(ctx context.Context, edits []Edit) error {
	return pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error { return applyEdits(ctx, tx, edits, "DELETE FROM preheat.lists WHERE name = $1") })
}

// rehearse has the table's constraints judge the edits, and changes nothing.
// A role that may only read gets no verdict.
func (r *Registry) rehearse(ctx context.Context, edits []Edit) error {
	tx, err := r.pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()       // if this fails, the pool drops the connection
	err = applyEdits(ctx, tx, edits, freePattern) // and not a DELETE, which would go through every id
	if sqlstate.Is(err, pgerrcode.InsufficientPrivilege, pgerrcode.ReadOnlySQLTransaction) {
		return nil
	}
	return err
}

// applyEdits frees the patterns that are given up before any is taken. remove is the SQL for a list that goes.
func applyEdits(ctx context.Context, tx pgx.Tx, edits []Edit, remove string) error {
	for _, e := range edits {
		var err error
		if e.After == nil {
			_, err = tx.Exec(ctx, remove, e.Name())
		} else if e.Before != nil && e.Before.KeyPattern != e.After.KeyPattern {
			_, err = tx.Exec(ctx, freePattern, e.Name())
		}
		if err != nil {
			return listError(e.Name(), err)
		}
	}
	for _, e := range edits {
		l, sql := e.After, updateList
		if l == nil {
			continue
		}
		if e.Before == nil {
			sql = insertList
		}
		tag, err := tx.Exec(ctx, sql, l.arguments()...)
		if err == nil && tag.RowsAffected() == 0 {
			err = ErrNoSuchList
		}
		if err != nil {
			return listError(l.Name, err)
		}
	}
	return nil
}

// SetPaused pauses or resumes a list.
func (r *Registry) SetPaused(ctx context.Context, name string, paused bool) error {
	tag, err := r.pool.Exec(ctx, "UPDATE preheat.lists SET paused = $2 WHERE name = $1", name, paused)
	if err == nil && tag.RowsAffected() == 0 {
		err = ErrNoSuchList
	}
	return listError(name, err)
}

// constraintMessages words the constraints whose names do not say enough.
var constraintMessages = map[string]string{
	"lists_pkey":                                     ErrListExists.Error(),
	"key_pattern_is_used_by_one_list":                "another list has that key pattern",
	"key_pattern_has_at_most_one_star":               "key_pattern may have only one *, which stands for the id",
	"query_takes_the_ids_as_parameter_1":             "the query must take the ids as $1, as in WHERE id = ANY($1); in a shell, put it in single quotes",
	"single_key_has_no_ids_query_or_shards":          "key_pattern has no *, so it is a single key, with no ids_query and no shards",
	"ttl_is_1_second_to_10_years":                    "ttl must be from 1 second to 10 years",
	"refresh_ahead_is_positive_and_below_ttl":        errRefreshAhead.Error(),
	"hard_ttl_is_0_or_at_least_one_and_a_half_ttl":   "hard_ttl must be none, or from 1.5 times ttl to 100 years",
	"raw_format_has_no_hard_ttl":                     "the Redis TTL of a raw list is its ttl, so leave hard_ttl unset",
	"raw_format_has_no_marker":                       "a raw value is the data alone and cannot mark a missing row, so no_row must be absent or unset",
	"no_row_is_marker_or_absent":                     "no_row must be marker or absent",
	"format_is_a_known_name_or_a_template":           "format must be envelope, raw, hutool, keyv, cachified or a JSON template",
	"follow_entries_are_schema_dot_table_dot_column": "each follow entry must be schema.table.column, as in public.shop.id",
	"ids_belong_to_a_list_in_preheat_lists":          ErrNoSuchList.Error(),
}

// listError names the list, and words a constraint that it breaks.
func listError(list string, err error) error {
	if violation, ok := errors.AsType[*pgconn.PgError](err); ok && violation.ConstraintName != "" {
		message, worded := constraintMessages[violation.ConstraintName]
		if !worded {
			message = "it breaks the rule that " + strings.ReplaceAll(violation.ConstraintName, "_", " ")
		}
		err = errors.New(message)
	}
	return failed(fmt.Sprintf("list %q", list), err)
}
