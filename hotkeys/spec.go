package hotkeys

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DefaultFormat is the format of a list that names none.
const DefaultFormat = "envelope"

// Spec is a list as people write it: in flags, YAML or JSON. An empty field is the column's default.
type Spec struct {
	Name             Text       `json:"name" yaml:"name"`
	KeyPattern       Text       `json:"key_pattern" yaml:"key_pattern"`
	Query            Text       `json:"query" yaml:"query"`
	TTL              string     `json:"ttl" yaml:"ttl"`
	IDsQuery         Text       `json:"ids_query,omitempty" yaml:"ids_query,omitempty"`
	ValueColumn      Text       `json:"value_column,omitempty" yaml:"value_column,omitempty"`
	Format           FormatText `json:"format" yaml:"format"`
	TimeZone         Text       `json:"time_zone,omitempty" yaml:"time_zone,omitempty"`
	RefreshAhead     string     `json:"refresh_ahead,omitempty" yaml:"refresh_ahead,omitempty"`
	HardTTL          string     `json:"hard_ttl,omitempty" yaml:"hard_ttl,omitempty"`
	MaxKeysPerSecond Count      `json:"max_keys_per_second,omitempty" yaml:"max_keys_per_second,omitempty"`
	Follow           []string   `json:"follow,omitempty" yaml:"follow,omitempty"`
	Shards           Count      `json:"shards,omitempty" yaml:"shards,omitempty"`
	Paused           bool       `json:"paused,omitempty" yaml:"paused,omitempty"`
}

const noHardTTLText = "none"

// Spec returns the list as people write it.
func (l List) Spec() Spec {
	spell := func(d time.Duration) string {
		switch d {
		case 0:
			return ""
		case NoHardTTL:
			return noHardTTLText
		}
		return SpellDuration(d)
	}
	s := Spec{
		Name: Text(l.Name), KeyPattern: Text(l.KeyPattern), Query: Text(l.Query), TTL: spell(l.TTL),
		IDsQuery: Text(l.IDsQuery), ValueColumn: Text(l.ValueColumn), Format: FormatText(l.Format), TimeZone: Text(l.TimeZone),
		RefreshAhead: spell(l.RefreshAhead), HardTTL: spell(l.HardTTL), MaxKeysPerSecond: Count(l.MaxKeysPerSecond),
		Follow: l.Follow, Paused: l.Paused,
	}
	if l.Shards > 1 {
		s.Shards = Count(l.Shards)
	}
	return s
}

// Resolve turns a spec into a list. The table's constraints judge the rest.
func (r *Registry) Resolve(ctx context.Context, s Spec) (List, error) {
	l := List{
		Name: string(s.Name), KeyPattern: Pattern(s.KeyPattern), Query: string(s.Query), IDsQuery: string(s.IDsQuery),
		ValueColumn: string(s.ValueColumn), Format: cmp.Or(string(s.Format), DefaultFormat), TimeZone: string(s.TimeZone),
		MaxKeysPerSecond: int(s.MaxKeysPerSecond), Follow: s.Follow, Paused: s.Paused, Shards: cmp.Or(int(s.Shards), 1),
	}
	if strings.EqualFold(s.HardTTL, noHardTTLText) {
		s.HardTTL = "0"
	}
	for _, d := range []struct {
		column, text string
		into         *time.Duration
	}{{"ttl", s.TTL, &l.TTL}, {"refresh_ahead", s.RefreshAhead, &l.RefreshAhead}, {"hard_ttl", s.HardTTL, &l.HardTTL}} {
		if d.text == "" {
			continue
		}
		var err error
		if *d.into, err = r.Duration(ctx, d.text); err != nil {
			return List{}, fmt.Errorf("list %q: %s %w", l.Name, d.column, err)
		}
	}
	if s.HardTTL != "" && l.HardTTL == 0 {
		l.HardTTL = NoHardTTL
	}
	if s.RefreshAhead != "" && l.RefreshAhead == 0 { // it would read as the default
		return List{}, editError(l.Name, errRefreshAhead)
	}
	return l, nil
}

type field struct{ name, text string }

// fields gives each column but the name as text, which is empty for a default. The required ones come first.
func (s Spec) fields() []field {
	unlessZero := func(text, zero string) string {
		if text == zero {
			return ""
		}
		return text
	}
	return []field{
		{"key_pattern", string(s.KeyPattern)}, {"query", string(s.Query)}, {"ttl", s.TTL}, {"ids_query", string(s.IDsQuery)},
		{"value_column", string(s.ValueColumn)}, {"format", string(s.Format)}, {"time_zone", string(s.TimeZone)},
		{"refresh_ahead", s.RefreshAhead}, {"hard_ttl", s.HardTTL},
		{"max_keys_per_second", unlessZero(strconv.Itoa(int(s.MaxKeysPerSecond)), "0")},
		{"follow", strings.Join(s.Follow, ", ")}, {"shards", unlessZero(strconv.Itoa(int(s.Shards)), "0")},
		{"paused", unlessZero(strconv.FormatBool(s.Paused), "false")},
	}
}
