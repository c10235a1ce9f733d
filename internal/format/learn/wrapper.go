package learn

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/fieldname"
	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

var (
	uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	// schemaVersion matches a version of the schema, as opposed to one of the value.
	schemaVersion = regexp.MustCompile(`^"?v?\d{1,3}(\.\d+)*"?$`)
	// unlikelyConstant matches what is hardly a constant: a time of day, a long number or a hash.
	unlikelyConstant = regexp.MustCompile(`\d:\d\d|[[:xdigit:]]{8}`)
)

// timeField is a time in the wrapper.
type timeField struct {
	*rawjson.Node
	layout  timelayout.Layout
	instant int64
}

// learnWrapper gives a slot to all that is around the data, or leaves it as a
// constant. It returns the layout that the template gives to rows' times by default.
func (l *learner) learnWrapper() (layout timelayout.Layout, err error) {
	if l.data == l.root {
		return timelayout.Postgres, nil
	}
	times, others, err := l.wrapperLeaves()
	if err != nil {
		return layout, err
	}
	base, err := l.learnExpiry(times, others)
	if err != nil {
		return layout, err
	}
	for _, t := range filter(times, func(t timeField) bool { return t != base }) {
		if l.inFuture(t) {
			return layout, ambiguous(t.Path() + " is a second time in the future")
		}
		l.slots[t.Node] = "$now " + t.layout.Name
	}
	for _, n := range filter(others, func(n *rawjson.Node) bool { return l.slots[n] == "" }) {
		if err := l.learnOther(n); err != nil {
			return layout, err
		}
	}
	return base.layout, nil
}

func (l *learner) wrapperLeaves() (times []timeField, others []*rawjson.Node, err error) {
	l.root.Walk(func(n *rawjson.Node) bool {
		if n == l.data || err != nil {
			return false
		}
		if l.isTime(n) {
			layout, t, _ := l.detectLayout(n)
			if layout.NeedsZone() {
				err = fmt.Errorf("%s has no offset: %w", n.Path(), format.ErrNeedsZone)
			}
			times = append(times, timeField{n, layout, layout.Instant(t)})
			return false
		}
		if err = n.CheckTemplate(); !rawjson.IsContainer(n.Text) {
			others = append(others, n)
		}
		return true
	})
	return times, others, err
}

// inFuture reports whether t is in the future, and not by a writer's fast clock.
func (l *learner) inFuture(t timeField) bool {
	name := nameOf(t.Node)
	return t.instant > l.now && !namesCreation(name) && !namesLastUse(name)
}

func filter[T comparable](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

// learnExpiry finds the expiry, or else the creation time and the lifetime. Names
// decide first; then a time in the future is an expiry, and one in the past is not.
func (l *learner) learnExpiry(times []timeField, others []*rawjson.Node) (base timeField, err error) {
	expiries := filter(times, func(t timeField) bool { return fieldname.IsExpiry(nameOf(t.Node)) })
	if len(expiries) == 0 {
		expiries = filter(times, l.inFuture)
	}
	lifetimes := filter(others, func(n *rawjson.Node) bool {
		ttl, ok := timelayout.ParseMillis(n.Text, 1)
		return ok && ttl > 0 && (fieldname.IsLifetime(nameOf(n)) || namesDuration(nameOf(n)))
	})
	switch {
	case len(expiries) > 1:
		return base, bothCouldBe("expiry", expiries[0].Node, expiries[1].Node)
	case len(lifetimes) > 1:
		return base, bothCouldBe("lifetime", lifetimes[0], lifetimes[1])
	case len(expiries) == 1:
		base = expiries[0]
		l.slots[base.Node] = "$expiry " + base.layout.Name
		if strings.Contains(l.known.Template, " persistent") {
			l.slots[base.Node] += " persistent"
		}
	case len(lifetimes) == 1 && len(times) > 0:
		if base, err = creation(times); err != nil {
			return base, err
		}
		l.slots[base.Node] = "$created " + base.layout.Name
	default:
		return base, noExpiry(times, others)
	}
	for _, n := range lifetimes {
		unit, err := l.lifetimeUnit(n, base, times)
		if err != nil {
			return base, err
		}
		l.slots[n] = "$ttl " + unit
	}
	return base, nil
}

func creation(times []timeField) (timeField, error) {
	if named := filter(times, func(t timeField) bool { return namesCreation(nameOf(t.Node)) }); len(named) > 0 {
		times = named
	}
	if len(times) > 1 {
		return timeField{}, ambiguous("the lifetime could count from " + times[0].Path() + " or from " + times[1].Path())
	}
	return times[0], nil
}

func noExpiry(times []timeField, others []*rawjson.Node) error {
	for _, n := range others {
		if !fieldname.IsExpiry(nameOf(n)) || jsonType(n) == "a boolean" {
			continue
		}
		if rawjson.IsNull(n.Text) {
			return fmt.Errorf("%s is null, which does not show the layout of its times: choose a key that has an expiry", n.Path())
		}
		return fmt.Errorf("%s is not a time in any layout that a template has", n.Path())
	}
	if len(times) > 0 {
		return ambiguous(times[0].Path() + " could be an expiry that has passed, or the time it was written; choose a fresh key that has an expiry")
	}
	return errors.New("the value has a wrapper but no expiry in a layout that a template has: choose a key that has one")
}

// lifetimeUnit goes by a known format, the field's name, the other times, and last by
// which reading is a round figure.
func (l *learner) lifetimeUnit(n *rawjson.Node, base timeField, times []timeField) (string, error) {
	if _, rest, ok := strings.Cut(l.known.Template, "$ttl "); ok {
		return rest[:strings.IndexByte(rest, '"')], nil
	}
	name := nameOf(n)
	count, _ := timelayout.ParseMillis(n.Text, 1)
	apart := func(millis int64) bool {
		return slices.ContainsFunc(times, func(t timeField) bool {
			return t.Node != base.Node && timelayout.FloorTo(base.instant-t.instant-millis+500, 1000) == 0
		})
	}
	const month = 30 * 24 * 3600
	switch {
	case namesOtherUnit(name):
		return "", fmt.Errorf("%s is in a unit that a template lacks; it has millis and seconds", n.Path())
	case namesMillis(name):
		return "millis", nil
	case namesSeconds(name) || apart(count*1000) || base.layout.Family == timelayout.Seconds:
		return "seconds", nil
	case apart(count) || count%60_000 == 0 || count%5000 == 0 && count%3600 != 0:
		return "millis", nil
	case count < 1000 && count%250 != 0 && count >= 30 || count%60 == 0 && count%1000 != 0 && count <= month:
		return "seconds", nil
	}
	return "", ambiguous(n.Path() + " could be in seconds or in milliseconds")
}

// learnOther handles a field that is neither data nor time. Unless its name says
// more it stays a constant, so that a key where it differs is foreign.
func (l *learner) learnOther(n *rawjson.Node) error {
	name, text := nameOf(n), string(n.Text)
	switch {
	case isClassField(n) || n.Parent.IsArray() && javaClass.MatchString(n.Str()):
	case namesVersion(name) && !rawjson.IsNull(n.Text) && !schemaVersion.MatchString(text):
		return l.learnVersion(n)
	case namesVersion(name) || namesGrace(name):
		l.slots[n] = "$any " + text
	case namesCounter(name) && rawjson.IsNumber(n.Text):
		l.slots[n] = "$any 0"
	case namesStale(name) && (text == "true" || text == "false"):
		l.slots[n] = "$any false"
	case name == "traceid":
		l.slots[n] = "$any"
	case !rawjson.IsNull(n.Text) && (namesDerived(name) || unlikelyConstant.MatchString(text) || l.isColumn(name)):
		return fmt.Errorf("the value has %s beside the data, which the query does not supply", n.Path())
	}
	return nil
}

func (l *learner) isColumn(name string) bool {
	return slices.ContainsFunc(l.Columns, func(c format.Column) bool { return fieldname.Simplify(c.Name) == name })
}

func (l *learner) learnVersion(n *rawjson.Node) error {
	for other, slot := range l.slots {
		if strings.HasPrefix(slot, "$version") {
			return bothCouldBe("version", other, n)
		}
	}
	number, whole := timelayout.ParseDigits(n.Text)
	switch {
	case uuidText.MatchString(n.Str()):
		l.slots[n] = "$version uuid"
	case n.Text[0] == '"':
		l.slots[n] = "$version"
	case rawjson.IsNumber(n.Text) && (!whole || number >= 1<<31):
		l.slots[n] = "$version number"
	default: // a reader may hold it in 32 bits, too few for a version
		l.slots[n] = "$any " + string(n.Text)
	}
	return nil
}
