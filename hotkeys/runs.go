package hotkeys

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// runsKept bounds preheat.runs.
const runsKept = 500

// Run is a command that someone ran by hand.
type Run struct {
	List       string     `json:"list"`
	Command    string     `json:"command"`
	Operator   string     `json:"operator"`
	StartedAt  time.Time  `json:"started_at"`
	FinishedAt *time.Time `json:"finished_at"` // nil while it runs, or if it was killed
	Outcome    string     `json:"outcome"`
}

// StartRun records that a command has begun, and drops the oldest records.
func (r *Registry) StartRun(ctx context.Context, list, command, operator string) (id int64, err error) {
	err = r.pool.QueryRow(ctx, `
		WITH run AS (INSERT INTO preheat.runs (list, command, operator) VALUES ($1, $2, $3) RETURNING id),
		     old AS (DELETE FROM preheat.runs WHERE id <= (SELECT id FROM run) - $4)
		SELECT id FROM run`, list, command, operator, runsKept).Scan(&id)
	return id, failed("record the run in preheat.runs", err)
}

// FinishRun records how a command ended.
func (r *Registry) FinishRun(ctx context.Context, id int64, outcome string) error {
	_, err := r.pool.Exec(ctx, "UPDATE preheat.runs SET finished_at = now(), outcome = $2 WHERE id = $1", id, outcome)
	return failed("record the outcome in preheat.runs", err)
}

// Runs returns the latest runs, newest first: of one list, or of all if list is empty.
func (r *Registry) Runs(ctx context.Context, list string, limit int) ([]Run, error) {
	rows, _ := r.pool.Query(ctx, `
		SELECT list, command, operator, started_at, finished_at, coalesce(outcome, '')
		FROM preheat.runs WHERE $1 IN ('', list) ORDER BY id DESC LIMIT $2`, list, limit)
	runs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Run])
	return runs, failed("read preheat.runs", err)
}
