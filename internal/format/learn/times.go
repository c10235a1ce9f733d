package learn

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// timeColumn is a timestamp column, with its layout in the live value.
type timeColumn struct {
	index  int
	layout timelayout.Layout
}

// detectLayout tells the layout of a value that can be a time. A number is taken
// for seconds up to the year 5138, and for milliseconds above that.
func (l *learner) detectLayout(n *rawjson.Node) (layout timelayout.Layout, t int64, ok bool) {
	for _, layout := range timelayout.All(l.zone) {
		t, ok := layout.Parse(n.Text)
		samePrecision := bytes.ContainsRune(n.Text, '.') == (layout.Step == 1)
		switch layout.Family {
		case timelayout.Millis, timelayout.MillisText:
			ok = ok && max(t, -t) >= 1e11
		case timelayout.Array:
		case timelayout.ISO:
			ok = ok && samePrecision && bytes.HasSuffix(n.Text, []byte(`Z"`))
		default:
			ok = ok && samePrecision
		}
		if ok {
			return layout, t, true
		}
	}
	return layout, 0, false
}

// isTime takes a number for a time only between 2001 and 2286.
func (l *learner) isTime(n *rawjson.Node) bool {
	layout, t, ok := l.detectLayout(n)
	return ok && (layout.Family >= timelayout.ISO || t >= 1e12 && t < 1e13)
}

// chooseLayout finds one layout for all timestamp columns, the template's own if it can.
func (l *learner) chooseLayout(own timelayout.Layout, columns []timeColumn) (timelayout.Layout, error) {
	for _, candidate := range append([]timeColumn{{layout: own}}, columns...) {
		layout := candidate.layout
		if slices.ContainsFunc(columns, func(c timeColumn) bool { return !l.accepts(c, layout) }) {
			continue
		}
		for _, c := range columns {
			if column := l.Columns[c.index]; !l.zone.Known() && c.layout.IsLocal() == (column.Kind == format.KindTimestampTZ) {
				return own, fmt.Errorf("column %q must be converted to match the value: %w", column.Name, format.ErrNeedsZone)
			}
		}
		if layout.NeedsZone() && slices.ContainsFunc(l.Columns, func(c format.Column) bool { return c.Kind == format.KindTimestampTZ }) {
			return own, fmt.Errorf("the value's rows have local times: %w", format.ErrNeedsZone)
		}
		return layout, nil
	}
	return own, errors.New("the value has its rows' times in more than one layout: format them in the query")
}

// accepts reports whether the reader of a column would take it in another layout.
func (l *learner) accepts(c timeColumn, other timelayout.Layout) bool {
	if other == timelayout.Postgres {
		return false // up to six fraction digits, which few readers take
	}
	if l.Columns[c.index].Kind == format.KindTimestamp && c.layout.Family == timelayout.Local {
		other = other.WithoutOffset()
	}
	// ISO readers take any offset, Z included.
	zoned := func(f timelayout.Family) bool { return f == timelayout.ISO || f == timelayout.Offset }
	if other.Family != c.layout.Family && (!zoned(other.Family) || !zoned(c.layout.Family)) {
		return false
	}
	// A time without a fraction shows a whole-second pattern only if the row has one.
	hadFraction := l.Cells != nil && l.Cells[c.index].Int%1e6 != 0
	return other.Step == c.layout.Step || other.Step == 1 && !hadFraction && other.Family != timelayout.Seconds
}
