package ops

import (
	"fmt"
	"math"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/rebuild"
)

// Load is what keeping a list warm asks of Postgres.
type Load struct {
	IDs           int     `json:"ids"`
	PeriodSeconds float64 `json:"period_seconds"` // from one read of a row to the next
	RowsPerSecond float64 `json:"rows_per_second"`
}

func loadOf(list hotkeys.List, ids int) *Load {
	period := rebuild.OutlookOf(list).Period.Seconds()
	return &Load{IDs: ids, PeriodSeconds: period, RowsPerSecond: float64(ids) / period}
}

// CapWarning says if the list's cap is too low to keep that many ids warm.
func CapWarning(list hotkeys.List, ids int) string {
	needed := math.Ceil(loadOf(list, ids).RowsPerSecond)
	if list.MaxKeysPerSecond == 0 || needed <= float64(list.MaxKeysPerSecond) {
		return ""
	}
	return fmt.Sprintf("%d ids need %.0f loads a second, but max_keys_per_second is %d, so keys will be refreshed late", ids, needed, list.MaxKeysPerSecond)
}
