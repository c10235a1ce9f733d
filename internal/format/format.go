package format

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// MaxValueBytes is the size above which a stored value is foreign.
const MaxValueBytes = 16 << 20

// ErrNeedsZone marks a refusal that a time zone would lift.
var ErrNeedsZone = errors.New("a local time needs the application's time zone, such as Asia/Shanghai")

var errTooLarge = fmt.Errorf("the value is larger than the limit of %d MiB", MaxValueBytes>>20)

// Named is a built-in format.
type Named struct{ Name, Template string }

// Names lists the built-in formats that are templates: all but raw.
func Names() []Named {
	return []Named{
		{"envelope", envelopeTemplate},
		{"hutool", `{"data":"$data camel omit","expireTime":"$expiry millis persistent"}`},
		{"keyv", `{"value":"$data keyv","expires":"$expiry millis"}`},
		{"cachified", `{"value":"$data","metadata":{"ttl":"$ttl millis","swr":"$any 0","createdTime":"$created millis","traceId":"$any"}}`},
	}
}

const envelopeTemplate = `{"version":"$version","expireTime":"$expiry millis","data":"$data"}`

// envelope recognises preheatd's own values in a list whose format has changed.
var envelope, _ = compile(Named{"envelope", envelopeTemplate}, timelayout.Zone{})

// Format is a compiled template. It is immutable and safe for concurrent use.
type Format struct {
	builtIn    string // its name, if it has one
	raw        bool
	embedded   bool // the whole value is held in a JSON string
	persistent bool
	zone       timelayout.Zone
	root       *field
	slots      [slotCount]*field
	data       dataOptions
	row, noRow flatTemplate
	head       flatTemplate // what row has before the data
	probe      probe
}

// Parse compiles a format's name, in any letter case, or a template. timeZone is
// an IANA name, or "" for none.
func Parse(format, timeZone string) (*Format, error) {
	z, err := timelayout.LoadZone(timeZone)
	if err != nil {
		return nil, err
	}
	format = strings.TrimSpace(format)
	if format != "" && strings.ContainsRune(`{["`, rune(format[0])) {
		f, err := compile(Named{Template: format}, z)
		if err != nil {
			return nil, fmt.Errorf("format template: %w", err)
		}
		return f, nil
	}
	if strings.EqualFold(format, "raw") {
		return &Format{raw: true, data: dataOptions{times: timelayout.Postgres}, probe: plainProbe}, nil
	}
	names := []string{"raw"}
	for _, named := range Names() {
		if strings.EqualFold(format, named.Name) {
			return compile(named, z)
		}
		names = append(names, named.Name)
	}
	return nil, fmt.Errorf("unknown format %.40q: choose from %s, or give a JSON template", format, strings.Join(names, ", "))
}

// HasExpiry reports whether values hold their expiry. If not, it is the Redis TTL.
func (f *Format) HasExpiry() bool { return f.slots[slotExpiry] != nil || f.slots[slotTTL] != nil }

// HasVersion reports whether every write has a new token.
func (f *Format) HasVersion() bool { return f.slots[slotVersion] != nil }

// NamesMarker reports whether the format's readers are known to understand its form for "no row".
func (f *Format) NamesMarker() bool {
	return f.builtIn == "envelope" || f.data.omit || f.data.nullValue
}

// HoldsNumber reports whether stored is a bare number, which Redis can count on.
func (f *Format) HoldsNumber(stored []byte) bool {
	return f.bare() && len(stored) > 0 && rawjson.SkipNumber(stored, 0) == len(stored)
}

// Raw reports whether a value is the data alone, which need not be JSON.
func (f *Format) Raw() bool { return f.raw }

// NoHardTTL is the Redis TTL of keys that get none.
const NoHardTTL time.Duration = -1

// Persistent reports whether keys get no Redis TTL by default.
func (f *Format) Persistent() bool { return f.persistent }

// Slack is how many milliseconds earlier than asked Append may put the expiry.
func (f *Format) Slack() int64 {
	if !f.HasExpiry() || f.HasVersion() && f.step() == 1 {
		return 0
	}
	return max(f.step(), 2) // see markExpiry
}

// step is the precision of the expiry, for a format that has one.
func (f *Format) step() int64 {
	if expiry := f.slots[slotExpiry]; expiry != nil {
		return expiry.time.Step
	}
	return min(f.slots[slotCreated].time.Step, f.slots[slotTTL].time.Step)
}

// CheckLimits returns an error if a value from Append is past the limit on
// size or nesting. It costs nothing for values too short to pass either limit.
func (f *Format) CheckLimits(stored []byte) error {
	if len(stored) > MaxValueBytes {
		return errTooLarge
	}
	if f.raw || !rawjson.MayNestTooDeep(stored) {
		return nil
	}
	if _, err := f.readChecked(stored); errors.Is(err, rawjson.ErrTooDeep) {
		return err
	}
	return nil
}
