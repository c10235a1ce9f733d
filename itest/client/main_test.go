// Package client_test runs the Go client in several processes, and beside the daemon.
package client_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/preheatd/preheatd/itest/rig"
)

func TestMain(m *testing.M) {
	if spec := os.Getenv(crowdVariable); spec != "" {
		if err := runCrowd(spec); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	rig.Main(m)
}

const patience = time.Minute

type item struct {
	ID       int64  `json:"id"`
	Revision int64  `json:"revision"`
	Writer   string `json:"writer"`
}

// queryItems is an application's loader, for SQL that gives an item's three columns.
func queryItems(ctx context.Context, db *pgxpool.Pool, sql string, ids []int64) (map[int64]item, error) {
	rows, _ := db.Query(ctx, sql, ids) // CollectRows returns its error
	items, err := pgx.CollectRows(rows, pgx.RowToStructByPos[item])
	byID := make(map[int64]item, len(items))
	for _, it := range items {
		byID[it.ID] = it
	}
	return byID, err
}
