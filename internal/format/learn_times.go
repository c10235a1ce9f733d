package format

import (
	"errors"
	"fmt"
	"slices"
)

// sighting is a timestamp column as the live value spells it.
type sighting struct {
	column   int
	spelling spelling
}

// chooseTimes finds one spelling for all timestamp columns, the template's own if it can.
func (l *learner) chooseTimes(own spelling, sightings []sighting) (spelling, error) {
	candidates := []spelling{own}
	for _, seen := range sightings {
		candidates = append(candidates, seen.spelling)
	}
	for _, s := range candidates {
		if slices.ContainsFunc(sightings, func(seen sighting) bool { return !l.spellsAlike(s, seen) }) {
			continue
		}
		for _, seen := range sightings {
			if column := l.Columns[seen.column]; !l.zone.known() && seen.spelling.isLocal() == (column.Kind == KindTimestampTZ) {
				return own, fmt.Errorf("column %q must be converted to match the value: %w", column.Name, ErrNeedsZone)
			}
		}
		if s.isLocal() && !l.zone.known() && slices.ContainsFunc(l.Columns, func(c Column) bool { return c.Kind == KindTimestampTZ }) {
			return own, fmt.Errorf("the value's rows have local times: %w", ErrNeedsZone)
		}
		return s, nil
	}
	return own, errors.New("the value spells its rows' times in more than one way: format them in the query")
}

// spellsAlike reports whether the reader of seen would accept the column under s.
func (l *learner) spellsAlike(s spelling, seen sighting) bool {
	plain := l.Columns[seen.column].Kind == KindTimestamp
	if s.family == familyPostgres {
		return false // up to six fraction digits, which few readers take
	}
	if plain && !s.isLocal() && !l.zone.known() && seen.spelling.family == familyLocal {
		s = spelling{family: familyLocal, step: 1}
	}
	// ISO readers take any offset, Z included.
	zoned := func(f family) bool { return f == familyISO || f == familyOffset }
	if s.family != seen.spelling.family && (!zoned(s.family) || !zoned(seen.spelling.family)) {
		return false
	}
	if s.step == seen.spelling.step {
		return true
	}
	// A time without a fraction shows a whole-second pattern only if the row has one.
	hadFraction := l.Cells != nil && l.Cells[seen.column].Int%1e6 != 0
	return s.step == 1 && !hadFraction && s.family != familySeconds
}
