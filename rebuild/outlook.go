package rebuild

import (
	"time"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/format"
)

// Outlook is what a list's definition means for its keys.
type Outlook struct {
	// Period is the time from one refresh of a key to the next.
	Period time.Duration
	// RedisTTL is how long Redis keeps a value that nobody refreshes; 0 is for ever.
	RedisTTL time.Duration
}

// OutlookOf needs no server. It takes a broken format for the default one.
func OutlookOf(list hotkeys.List) Outlook {
	f, err := format.Parse(list.Format, list.TimeZone)
	if err != nil {
		f, _ = format.Parse(hotkeys.DefaultFormat, "")
	}
	t := newTiming(list, f)
	outlook := Outlook{Period: time.Duration(t.row.phases*t.row.grain) * time.Millisecond}
	if t.hardTTL != casscript.NoExpiry {
		outlook.RedisTTL = time.Duration(t.hardTTL) * time.Millisecond
	}
	return outlook
}
