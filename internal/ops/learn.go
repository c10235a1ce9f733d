package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format/learn"
	"github.com/preheatd/preheatd/internal/load"
)

// Learn derives the list's format from a key that the application wrote, and returns the key's id too.
func (t Validator) Learn(ctx context.Context, list hotkeys.List, key string) (learned, id string, err error) {
	id, fits := list.KeyPattern.ID(key)
	if !fits {
		return "", "", fmt.Errorf("the key does not fit the key pattern %q", list.KeyPattern)
	}
	now, err := t.Engine.Store.Now(ctx)
	if err != nil {
		return "", "", err
	}
	live := t.Engine.Store.Capture(ctx, []string{key})[0]
	if live.Err != nil {
		return "", "", live.Err
	}
	if !live.Present() {
		return "", "", errors.New("the key is not in Redis; have the application write it first")
	}

	columns, records, err := load.Records(ctx, t.Engine.Query(list), id)
	if err != nil {
		return "", "", err
	}
	row := learn.Row{ValueColumn: list.ValueColumn, Columns: columns, Cells: records[0]}
	learned, err = learn.Format(live.Value, row, now, list.TimeZone)
	if row.Cells == nil {
		id = "" // no sample
	}
	return learned, id, err
}
