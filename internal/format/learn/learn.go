// Package learn derives a format from a value that an application wrote.
package learn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// Row is what a list's query returns for the id of the live value's key.
type Row struct {
	Columns     []format.Column
	Cells       []format.Cell // nil when the id has no row
	ValueColumn string
}

// resiCacheTemplate has no name, because its reader needs the class of the row.
const resiCacheTemplate = `{"version":2,"payload":{"@class":"io.github.davidhlp.spring.cache.redis.cache.CachedValue",` +
	`"value":{"@class":"java.util.LinkedHashMap","version":2,"payload":"$data camel times=local class=com.example.Shop omit=value"},` +
	`"ttl":"$ttl seconds","createdTime":"$created millis","lastAccessTime":"$now millis",` +
	`"visitTimes":"$any 0","expired":"$any false","version":"$version number"}}`

const plainTemplate = `"$data"`

var (
	raw, _   = format.Parse("raw", "")
	plain, _ = format.Parse(plainTemplate, "")

	errNoRow = errors.New("the value holds no row to learn from: choose a key that has one")
)

func ambiguous(reason string) error { return errors.New("the value is ambiguous: " + reason) }

func bothCouldBe(what string, a, b *rawjson.Node) error {
	return ambiguous("both " + a.Path() + " and " + b.Path() + " could be the " + what)
}

// learner derives a template from one live value.
type learner struct {
	Row
	value      int // the index of the value column, or -1
	now        int64
	timeZone   string
	zone       timelayout.Zone
	root, data *rawjson.Node
	embedded   bool
	// known is a format that reads the value, if there is one. Its template supplies
	// what one value cannot show, such as the form for "no row".
	known   format.Named
	slots   map[*rawjson.Node]string
	options dataOptions
}

// Format derives a format from a live value: a name if one fits, or else a template.
// It refuses, with the reason, rather than guess at what would break a reader.
func Format(live []byte, row Row, now int64, timeZone string) (string, error) {
	l := &learner{Row: row, now: now, timeZone: timeZone, slots: map[*rawjson.Node]string{}}
	l.value = slices.IndexFunc(l.Columns, func(c format.Column) bool { return l.ValueColumn != "" && c.Name == l.ValueColumn })
	rawData, err := l.encode("raw", l.Cells)
	if err := cmp.Or(err, raw.CheckLimits(live)); err != nil {
		return "", err
	}
	l.zone, _ = timelayout.LoadZone(timeZone) // encode has accepted it
	switch _, notJSON := plain.Read(live); {
	case raw.IsMarker(live, format.Shape{}):
		return "", errNoRow
	case rawData != nil && format.SameData(rawData, live):
		return "raw", nil
	case notJSON == nil:
		return l.derive(live)
	case l.isPlainText(live) && raw.Incompatible(live, rawData, format.Shape{Content: format.Text}) == nil:
		return "raw", nil
	default:
		return "", notJSON
	}
}

// encode gives cells as a format's data, or nil if there are none.
func (l *learner) encode(template string, cells []format.Cell) ([]byte, error) {
	f, err := format.Parse(template, l.timeZone)
	if err != nil {
		return nil, err
	}
	encoder, err := f.NewRowEncoder(l.Columns, l.ValueColumn)
	if err != nil || cells == nil {
		return nil, err
	}
	data, _ := encoder.Append(nil, cells)
	return data, nil
}

func (l *learner) read(template string, live []byte) (format.Value, error) {
	f, err := format.Parse(template, l.timeZone)
	if err != nil {
		return format.Value{}, err
	}
	return f.Read(live)
}

func (l *learner) valueIs(kind format.Kind) bool {
	return l.value >= 0 && l.Columns[l.value].Kind == kind
}

// isPlainText reports whether live can be an older text of the value column. One
// that starts like JSON, or like PHP's serialize, is rather a format not known here.
func (l *learner) isPlainText(live []byte) bool {
	serialized := rawjson.At(live, 1) == ':' && rawjson.IsDigit(rawjson.At(live, 2))
	return l.valueIs(format.KindBytes) || l.valueIs(format.KindText) && !serialized && rawjson.At(rawjson.TrimSpace(live), 0) != '{'
}

func (l *learner) derive(live []byte) (template string, err error) {
	whole := rawjson.Parse(live)
	l.root = unembed(whole)
	l.embedded = l.root != whole
	if l.data, err = l.findData(); err != nil {
		return "", err
	}
	if l.valueIs(format.KindText) && l.data == whole && whole.Text[0] != '"' {
		return "raw", nil // text that happens to be JSON
	}
	times, err := l.learnWrapper()
	if err != nil {
		return "", err
	}
	if err := l.learnOptions(times); err != nil {
		return "", err
	}
	l.slots[l.data] = l.dataSlot()
	if template = l.render(l.root); l.embedded {
		template = `{"$string":` + template + "}"
	}
	if _, err := l.read(template, live); err != nil {
		return "", fmt.Errorf("no template describes the value: %w", err)
	}
	return l.simplest(template), nil
}

func (l *learner) render(n *rawjson.Node) string {
	if slot, ok := l.slots[n]; ok {
		return rawjson.Quote(slot)
	}
	if text := n.Str(); strings.HasPrefix(text, "$") {
		return rawjson.Quote("$" + text)
	}
	if !rawjson.IsContainer(n.Text) {
		return string(n.Text)
	}
	members := make([]string, len(n.Members))
	for i, member := range n.Members {
		members[i] = l.render(member)
		if n.IsObject() {
			members[i] = rawjson.Quote(member.Key) + ":" + members[i]
		}
	}
	return string(n.Text[:1]) + strings.Join(members, ",") + string(n.Text[len(n.Text)-1:])
}

// simplest prefers a name to a template that does the same.
func (l *learner) simplest(template string) string {
	switch {
	case l.embedded || l.options.embedded:
	case l.data == l.root && l.sameRows(template, "raw"):
		return "raw"
	case l.known.Name != "" && l.sameRows(template, l.known.Name) && l.hasKnownDefaults():
		return l.known.Name
	}
	return template
}

// hasKnownDefaults reports whether the value has what the known format writes for each $any.
func (l *learner) hasKnownDefaults() bool {
	return !slices.ContainsFunc(l.knownSlots("$any "), func(slot *rawjson.Node) bool {
		live := l.follow(slot)
		return live != nil && !format.SameData(live.Text, []byte(strings.TrimPrefix(slot.Str(), "$any ")))
	})
}

// sameRows reports whether two formats write a row with no NULL in it alike.
func (l *learner) sameRows(f, g string) bool {
	const someMicros = 1893460500_123456
	cells := slices.Repeat([]format.Cell{{Int: someMicros, Text: []byte("{}")}}, len(l.Columns))
	a, errA := l.encode(f, cells)
	b, errB := l.encode(g, cells)
	return errA == nil && errB == nil && string(a) == string(b)
}
