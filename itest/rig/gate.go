package rig

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// GatedShops is an assignment for [Rig.Shops]. The list's query then passes the
// gate named by its connection's application_name, after its snapshot has begun.
const GatedShops = `query = $$SELECT id, name FROM shop, pg_advisory_xact_lock_shared(hashtext(current_setting('application_name'))) WHERE id = ANY($1)$$`

// Gate holds jobs between their read of Postgres and their swap.
type Gate struct {
	rig  *Rig
	conn *pgx.Conn
	name string
}

// Gate closes the gate of the processes that run [Rig.As] that name. Any other runs as "preheatd".
func (r *Rig) Gate(name string) *Gate {
	r.T.Helper()
	conn, err := pgx.ConnectConfig(r.T.Context(), r.DB.Config().ConnConfig)
	require.NoError(r.T, err)
	r.T.Cleanup(func() { _ = conn.Close(context.Background()) })
	g := &Gate{rig: r, conn: conn, name: name}
	g.Close()
	return g
}

// As returns a rig whose processes have that application_name.
func (r *Rig) As(name string) *Rig {
	named := *r
	named.Env = append([]string{"PGAPPNAME=" + name}, r.Env...)
	return &named
}

// Close closes the gate. After [Gate.Open], it lets through only those who were waiting.
func (g *Gate) Close() { g.exec("SELECT pg_advisory_lock(hashtext($1))") }

// Open lets the jobs go on.
func (g *Gate) Open() { g.exec("SELECT pg_advisory_unlock(hashtext($1))") }

// Step lets the waiting jobs go on, and holds their next queries.
func (g *Gate) Step() {
	g.exec("SELECT pg_advisory_unlock(hashtext($1)), pg_advisory_lock(hashtext($1))")
}

func (g *Gate) exec(sql string) {
	g.rig.T.Helper()
	_, err := g.conn.Exec(g.rig.T.Context(), sql, g.name)
	require.NoError(g.rig.T, err)
}

// Waiting is how many jobs are held.
func (g *Gate) Waiting() (jobs int) {
	g.rig.T.Helper()
	require.NoError(g.rig.T, g.conn.QueryRow(g.rig.T.Context(), `
		SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))`).Scan(&jobs))
	return jobs
}

// Await waits until a job is held.
func (g *Gate) Await() {
	g.rig.T.Helper()
	g.rig.Await("a job at gate "+g.name, func() bool { return g.Waiting() > 0 })
}
