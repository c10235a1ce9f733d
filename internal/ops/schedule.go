package ops

import (
	"fmt"
	"math"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/rebuild"
)

// Schedule is what a list's definition means for its keys.
type Schedule struct {
	// Period is the time from one refresh of a key to the next.
	Period time.Duration
	// RedisTTL is how long Redis keeps a value that nobody refreshes; 0 is for ever.
	RedisTTL time.Duration
}

// ScheduleOf needs no server. It takes a broken format for the default one.
func ScheduleOf(list hotkeys.List) Schedule {
	rules, err := rebuild.RulesOf(list)
	if err != nil {
		list.Format, list.TimeZone = hotkeys.DefaultFormat, ""
		rules, _ = rebuild.RulesOf(list) // that format suits any other setting
	}
	return Schedule{Period: rules.Period(), RedisTTL: rules.RedisTTL()}
}

// Load is what keeping a list warm asks of Postgres.
type Load struct {
	IDs           int     `json:"ids"`
	PeriodSeconds float64 `json:"period_seconds"` // from one read of a row to the next
	RowsPerSecond float64 `json:"rows_per_second"`
}

func loadOf(list hotkeys.List, ids int) *Load {
	period := ScheduleOf(list).Period.Seconds()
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
