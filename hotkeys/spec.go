package hotkeys

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// DefaultFormat is the format of a list that names none.
const DefaultFormat = "envelope"

// Spec is a list as people write it: in flags, YAML or JSON. An empty field is the column's default.
//
// It is also the one table of the columns of preheat.lists. A new column takes a line here, a field
// of the same name in [List], and a migration. [Column] explains the tags.
type Spec struct {
	Name             Text       `json:"name" yaml:"name" column:"required"`
	KeyPattern       Text       `json:"key_pattern" yaml:"key_pattern" column:"required,defines" help:"the Redis key, with * for the id"`
	Query            Text       `json:"query" yaml:"query" column:"required,defines" help:"SQL with $1 for an array of ids, and the id as its first column"`
	TTL              string     `json:"ttl" yaml:"ttl" column:"required,defines" help:"the logical lifetime of a value"`
	IDsQuery         Text       `json:"ids_query,omitempty" yaml:"ids_query,omitempty" help:"SQL whose first column gives ids, hottest first"`
	ValueColumn      Text       `json:"value_column,omitempty" yaml:"value_column,omitempty" column:"defines" help:"this column alone is the data, and not the whole row"`
	Format           FormatText `json:"format" yaml:"format" column:"defines" help:"envelope (the default), raw, hutool, keyv, cachified or a JSON template"`
	TimeZone         Text       `json:"time_zone,omitempty" yaml:"time_zone,omitempty" column:"defines" help:"IANA zone of the application, for a format with local times"`
	RefreshAhead     string     `json:"refresh_ahead,omitempty" yaml:"refresh_ahead,omitempty" help:"refresh at least this long before the expiry (default: a fifth of --ttl)"`
	HardTTL          string     `json:"hard_ttl,omitempty" yaml:"hard_ttl,omitempty" column:"defines" help:"the Redis TTL, or none (default: twice --ttl, and at least 1h)"`
	MaxKeysPerSecond Count      `json:"max_keys_per_second,omitempty" yaml:"max_keys_per_second,omitempty" help:"the list's load cap, for all processes together"`
	Follow           []string   `json:"follow,omitempty" yaml:"follow,omitempty" help:"\x60schema.table.column\x60: a commit there refreshes that id at once"`
	Shards           Count      `json:"shards,omitempty" yaml:"shards,omitempty" help:"parts that different replicas may run"`
	Paused           bool       `json:"paused,omitempty" yaml:"paused,omitempty" column:"sticky" help:"register the list paused"`
	NoRow            Text       `json:"no_row,omitempty" yaml:"no_row,omitempty" column:"defines-if-set,caseless" help:"what an id without a row leaves in Redis: marker or absent (default: by the format)"`
}

const noHardTTLText = "none"

// Spec returns the list as people write it.
func (l List) Spec() (s Spec) {
	if l.Shards == 1 {
		l.Shards = 0
	}
	for _, c := range Columns {
		from, to := c.inList(&l), c.InSpec(&s)
		switch d, isDuration := reflect.TypeAssert[time.Duration](from); {
		case !isDuration:
			to.Set(from.Convert(to.Type()))
		case d == NoHardTTL:
			to.SetString(noHardTTLText)
		case d != 0:
			to.SetString(SpellDuration(d))
		}
	}
	return s
}

// resolve turns a spec into a list. The table's constraints judge the rest.
func (r *Registry) resolve(ctx context.Context, s Spec) (l List, err error) {
	if strings.EqualFold(s.HardTTL, noHardTTLText) {
		s.HardTTL = "0"
	}
	for _, c := range Columns {
		switch from, to := c.InSpec(&s), c.inList(&l); {
		case from.IsZero():
		case c.isInterval():
			d, err := r.Duration(ctx, from.String())
			if err != nil {
				return List{}, fmt.Errorf("list %q: %s %w", s.Name, c.Name, err)
			}
			to.SetInt(int64(d))
		case c.caseless:
			to.SetString(strings.ToLower(from.String()))
		default:
			to.Set(from.Convert(to.Type()))
		}
	}
	l.Format, l.Shards = cmp.Or(l.Format, DefaultFormat), cmp.Or(l.Shards, 1)
	if s.HardTTL != "" && l.HardTTL == 0 {
		l.HardTTL = NoHardTTL
	}
	if s.RefreshAhead != "" && l.RefreshAhead == 0 { // it would read as the default
		return List{}, listError(l.Name, errRefreshAhead)
	}
	return l, nil
}
