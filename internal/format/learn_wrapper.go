package format

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	// release matches a version of the schema, as opposed to one of the value.
	release = regexp.MustCompile(`^"?v?\d{1,3}(\.\d+)*"?$`)
	// particular matches what is hardly a constant: a time of day, a long number or a hash.
	particular = regexp.MustCompile(`\d:\d\d|[[:xdigit:]]{8}`)
)

// moment is a time in the wrapper.
type moment struct {
	*node
	spelling spelling
	instant  int64
}

// plausibleTime takes a number for a time only between 2001 and 2286.
func plausibleTime(n *node) (spelling, int64, bool) {
	s, t, ok := detectSpelling(n.text)
	return s, t, ok && (s.family >= familyISO || t >= 1e12 && t < 1e13)
}

// learnWrapper gives a slot to all that is around the data, or leaves it as a
// constant. It returns the spelling that the template gives to rows by default.
func (l *learner) learnWrapper() (spelling, error) {
	if l.data == l.root {
		return postgresSpelling, nil
	}
	moments, others, err := l.wrapperLeaves()
	if err != nil {
		return spelling{}, err
	}
	anchor, err := l.learnExpiry(moments, others)
	if err != nil {
		return spelling{}, err
	}
	for _, m := range moments {
		if l.slots[m.node] != "" {
			continue
		}
		if l.looksAhead(m) {
			return spelling{}, ambiguous("%s is a second time in the future", m.path())
		}
		l.slots[m.node] = "$now " + m.spelling.name
	}
	for _, n := range others {
		if l.slots[n] == "" {
			if err := l.learnOther(n); err != nil {
				return spelling{}, err
			}
		}
	}
	return anchor.spelling, nil
}

func (l *learner) wrapperLeaves() (moments []moment, others []*node, err error) {
	l.root.walk(func(n *node) bool {
		if n == l.data || err != nil {
			return false
		}
		if s, t, ok := plausibleTime(n); ok {
			if s.isLocal() && !l.zone.known() {
				err = fmt.Errorf("%s has no offset: %w", n.path(), ErrNeedsZone)
			} else if s.isLocal() {
				t = l.zone.deadline(t, s.step)
			}
			moments = append(moments, moment{n, s, t})
			return false
		}
		if n.cut || len(n.members) > maxFields {
			err = fmt.Errorf("%s is too large or too deep to be part of a wrapper", n.path())
		} else if repeated := n.repeatedKey(); repeated != nil {
			err = ambiguous("%s occurs twice", repeated.path())
		} else if !isContainer(n.text) {
			others = append(others, n)
		}
		return true
	})
	return moments, others, err
}

// looksAhead reports whether m is in the future, and not by a writer's fast clock.
func (l *learner) looksAhead(m moment) bool {
	name := simplify(m.name())
	return m.instant > l.now && !namesCreation(name) && !namesLastUse(name)
}

func filter(moments []moment, keep func(moment) bool) []moment {
	return slices.DeleteFunc(slices.Clone(moments), func(m moment) bool { return !keep(m) })
}

// learnExpiry finds the expiry, or else the creation time and the lifetime. Names
// decide first; then a time in the future is an expiry, and one in the past is not.
func (l *learner) learnExpiry(moments []moment, others []*node) (anchor moment, err error) {
	suffix := ""
	if l.relative != nil && l.relative.persistent {
		suffix = " persistent"
	}
	ends := filter(moments, func(m moment) bool { return namesEnd(simplify(m.name())) })
	if len(ends) == 0 {
		ends = filter(moments, l.looksAhead)
	}
	lifetimes := slices.DeleteFunc(slices.Clone(others), func(n *node) bool {
		ttl, ok := parseMillis(n.text, 1)
		return !ok || ttl <= 0 || !mayNameLifetime(simplify(n.name()))
	})
	switch {
	case len(ends) > 1:
		return anchor, bothCouldBe("expiry", ends[0].node, ends[1].node)
	case len(lifetimes) > 1:
		return anchor, bothCouldBe("lifetime", lifetimes[0], lifetimes[1])
	case len(ends) == 1:
		anchor = ends[0]
		l.slots[anchor.node] = "$expiry " + anchor.spelling.name + suffix
	case len(lifetimes) == 1 && len(moments) > 0:
		if anchor, err = creation(moments); err != nil {
			return anchor, err
		}
		l.slots[anchor.node] = "$created " + anchor.spelling.name
	default:
		return anchor, noExpiry(moments, others)
	}
	for _, n := range lifetimes {
		unit, err := l.lifetimeUnit(n, anchor, moments)
		if err != nil {
			return anchor, err
		}
		l.slots[n] = "$ttl " + unit
	}
	return anchor, nil
}

func creation(moments []moment) (moment, error) {
	if named := filter(moments, func(m moment) bool { return namesCreation(simplify(m.name())) }); len(named) > 0 {
		moments = named
	}
	if len(moments) > 1 {
		return moment{}, ambiguous("the lifetime could count from %s or from %s", moments[0].path(), moments[1].path())
	}
	return moments[0], nil
}

func noExpiry(moments []moment, others []*node) error {
	for _, n := range others {
		if !namesEnd(simplify(n.name())) || jsonType(n) == "a boolean" {
			continue
		}
		if isNull(n.text) {
			return fmt.Errorf("%s is null, which does not show how times are spelled: choose a key that has an expiry", n.path())
		}
		return fmt.Errorf("%s is not a time in any spelling that a template has", n.path())
	}
	if len(moments) > 0 {
		return ambiguous("%s could be an expiry that has passed, or the time it was written; choose a fresh key that has an expiry", moments[0].path())
	}
	return errors.New("the value has a wrapper but no expiry in a spelling that a template has: choose a key that has one")
}

// lifetimeUnit goes by a known format, the field's name, the other times, and last by
// which reading is a round figure.
func (l *learner) lifetimeUnit(n *node, anchor moment, moments []moment) (string, error) {
	if l.relative != nil && l.relative.slots[slotTTL] != nil {
		return l.relative.slots[slotTTL].spelling.name, nil
	}
	name := simplify(n.name())
	count, _ := parseMillis(n.text, 1)
	apart := func(millis int64) bool {
		return slices.ContainsFunc(moments, func(m moment) bool {
			return m.node != anchor.node && floorTo(anchor.instant-m.instant-millis+500, 1000) == 0
		})
	}
	const month = 30 * 24 * 3600
	switch {
	case containsAny(name, "min", "hour", "day", "nano", "micro"):
		return "", fmt.Errorf("%s is in a unit that a template lacks; it has millis and seconds", n.path())
	case strings.HasSuffix(name, "ms") || containsAny(name, "milli", "msec"):
		return "millis", nil
	case containsAny(name, "sec") || name == "ttls" || apart(count*1000) || anchor.spelling.family == familySeconds:
		return "seconds", nil
	case apart(count) || count%60_000 == 0 || count%5000 == 0 && count%3600 != 0:
		return "millis", nil
	case count < 1000 && count%250 != 0 && count >= 30 || count%60 == 0 && count%1000 != 0 && count <= month:
		return "seconds", nil
	}
	return "", ambiguous("%s could be in seconds or in milliseconds", n.path())
}

// learnOther handles a field that is neither data nor time. Unless its name says
// more it stays a constant, so that a key where it differs is foreign.
func (l *learner) learnOther(n *node) error {
	name, text := simplify(n.name()), string(n.text)
	switch {
	case isClassField(n) || n.parent.isArray() && javaClass.MatchString(n.str()):
	case namesVersion(name) && !isNull(n.text) && !release.MatchString(text):
		return l.learnVersion(n)
	case namesVersion(name) || isAny(name, "swr", "swv") || containsAny(name, "stalewhile"):
		l.slots[n] = "$any " + text
	case namesCounter(name) && isNumber(n.text):
		l.slots[n] = "$any 0"
	case isAny(name, "expired", "stale", "isexpired", "isstale") && isAny(text, "true", "false"):
		l.slots[n] = "$any false"
	case name == "traceid":
		l.slots[n] = "$any"
	case !isNull(n.text) && (namesDerived(name) || particular.MatchString(text) || l.isColumn(name)):
		return fmt.Errorf("the value has %s beside the data, which the query does not supply", n.path())
	}
	return nil
}

func (l *learner) isColumn(name string) bool {
	return slices.ContainsFunc(l.Columns, func(c Column) bool { return simplify(c.Name) == name })
}

func (l *learner) learnVersion(n *node) error {
	for other, slot := range l.slots {
		if strings.HasPrefix(slot, "$version") {
			return bothCouldBe("version", other, n)
		}
	}
	number, whole := parseDigits(n.text)
	switch {
	case uuidText.MatchString(n.str()):
		l.slots[n] = "$version uuid"
	case n.text[0] == '"':
		l.slots[n] = "$version"
	case isNumber(n.text) && (!whole || number >= 1<<31):
		l.slots[n] = "$version number"
	default: // a reader may hold it in 32 bits, too few for a version
		l.slots[n] = "$any " + string(n.text)
	}
	return nil
}
