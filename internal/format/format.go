package format

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	// MaxValueBytes is the size above which a stored value is foreign.
	MaxValueBytes = 16 << 20
	// MaxDepth is how many arrays and objects may nest within the data.
	MaxDepth = 1000
	// MaxTemplateBytes is the size above which Parse refuses a template.
	MaxTemplateBytes = 64 << 10
)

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

// defaultFormat recognises preheatd's own values in a list whose format has changed.
var defaultFormat = sync.OnceValue(func() *Format {
	f, err := compile(envelopeTemplate, zone{})
	if err != nil {
		panic(err)
	}
	return f
})

// Format is a compiled template. It is immutable and safe for concurrent use.
type Format struct {
	builtIn    string // its name, if it has one
	raw        bool
	embedded   bool // the whole value is held in a JSON string
	persistent bool
	zone       zone
	root       *field
	slots      [slotCount]*field
	data       dataOptions
	row, noRow layout
	window     window
}

// Parse compiles a format's name, in any letter case, or a template. timeZone is
// an IANA name, or "" for none.
func Parse(format, timeZone string) (*Format, error) {
	z, err := loadZone(timeZone)
	if err != nil {
		return nil, err
	}
	format = strings.TrimSpace(format)
	if format != "" && strings.ContainsRune(`{["`, rune(format[0])) {
		f, err := compile(format, z)
		if err != nil {
			return nil, fmt.Errorf("format template: %w", err)
		}
		return f, nil
	}
	if strings.EqualFold(format, "raw") {
		return &Format{raw: true, data: dataOptions{times: postgresSpelling}, window: plainWindow}, nil
	}
	names := []string{"raw"}
	for _, named := range Names() {
		if strings.EqualFold(format, named.Name) {
			f, err := compile(named.Template, z)
			if err == nil {
				f.builtIn = named.Name
			}
			return f, err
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
	return f.bare() && len(stored) > 0 && skipNumber(stored, 0) == len(stored)
}

// Raw reports whether a value is the data alone, which need not be JSON.
func (f *Format) Raw() bool { return f.raw }

// NoHardTTL is the Redis TTL of keys that get none.
const NoHardTTL time.Duration = -1

// HardTTL is the Redis TTL of values that live for ttl. chosen is the user's, or 0 for the default.
func (f *Format) HardTTL(ttl, chosen time.Duration) time.Duration {
	switch {
	case !f.HasExpiry():
		return ttl
	case chosen != 0:
		return chosen
	case f.persistent:
		return NoHardTTL
	default:
		return max(2*ttl, time.Hour)
	}
}

// Slack is how many milliseconds earlier than asked Append may put the expiry.
func (f *Format) Slack() int64 {
	if f.HasExpiry() && f.step() > 1 {
		return f.step()
	}
	if f.HasVersion() || !f.HasExpiry() {
		return 0
	}
	return 2 // see markExpiry
}

// step is the precision of the expiry, for a format that has one.
func (f *Format) step() int64 {
	if expiry := f.slots[slotExpiry]; expiry != nil {
		return expiry.spelling.step
	}
	return min(f.slots[slotCreated].spelling.step, f.slots[slotTTL].spelling.step)
}

// CheckLimits returns an error if a value from Append is past the limit on
// size or nesting. It costs nothing for values too short to pass either limit.
func (f *Format) CheckLimits(stored []byte) error {
	if len(stored) > MaxValueBytes {
		return errTooLarge
	}
	if f.raw || !mayNestTooDeep(stored) {
		return nil
	}
	if _, err := f.readChecked(stored); errors.Is(err, errTooDeep) {
		return err
	}
	return nil
}
