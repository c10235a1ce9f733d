package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Row is what a list's query returns for the id of the key that Learn is given.
type Row struct {
	Columns     []Column
	Cells       []Cell // nil when the id has no row
	ValueColumn string
}

// resiCacheTemplate has no name, because its reader needs the class of the row.
const resiCacheTemplate = `{"version":2,"payload":{"@class":"io.github.davidhlp.spring.cache.redis.cache.CachedValue",` +
	`"value":{"@class":"java.util.LinkedHashMap","version":2,"payload":"$data camel times=local class=com.example.Shop omit=value"},` +
	`"ttl":"$ttl seconds","createdTime":"$created millis","lastAccessTime":"$now millis",` +
	`"visitTimes":"$any 0","expired":"$any false","version":"$version number"}}`

var errLiveHasNoRow = errors.New("the value holds no row to learn from: choose a key that has one")

func ambiguous(format string, args ...any) error {
	return fmt.Errorf("the value is ambiguous: "+format, args...)
}

func bothCouldBe(what string, a, b *node) error {
	return ambiguous("both %s and %s could be the %s", a.path(), b.path(), what)
}

// learner derives a template from one live value.
type learner struct {
	Row
	now      int64
	zone     zone
	root     *node
	data     *node
	embedded bool
	// relative is a known format that reads the value. It supplies what one value
	// cannot show, such as the form for "no row".
	relative     *Format
	relativeName string // "" if it is only a template
	slots        map[*node]string
}

// Learn derives a format from a live value: a name if one fits, or else a template.
// It refuses, with the reason, rather than guess at what would break a reader.
func Learn(live []byte, row Row, now int64, timeZone string) (format string, err error) {
	raw, err := Parse("raw", timeZone)
	if err != nil {
		return "", err
	}
	if _, err := raw.Read(live); err != nil {
		return "", err
	}
	l := &learner{Row: row, now: now, slots: map[*node]string{}}
	l.zone, _ = loadZone(timeZone) // Parse has accepted it
	rawData, err := l.encode(raw)
	if err != nil {
		return "", err
	}
	if isNullMarker(trimSpace(live)) {
		return "", errLiveHasNoRow
	}
	if rawData != nil && SameData(rawData, live) {
		return "raw", nil
	}
	if err := l.parse(live); err != nil {
		if l.isPlainText(live) && raw.Incompatible(live, rawData, Shape{Content: Text}) == nil {
			return "raw", nil
		}
		if hasPrefix(live, javaStreamMagic) {
			err = errJavaStream
		}
		return "", err
	}
	l.findRelative()
	if format, err = l.derive(); err != nil {
		return "", err
	}
	f, err := Parse(format, timeZone)
	if err == nil {
		_, err = f.Read(live)
	}
	if err != nil {
		return "", fmt.Errorf("no template describes the value: %w", err)
	}
	return l.simplest(f, format, raw), nil
}

// encode gives the row as f's data, or nil if there is none.
func (l *learner) encode(f *Format) ([]byte, error) {
	encoder, err := f.NewRowEncoder(l.Columns, l.ValueColumn)
	if err != nil || l.Cells == nil {
		return nil, err
	}
	data, _ := encoder.Append(nil, l.Cells)
	return data, nil
}

func (l *learner) valueIndex() int {
	return slices.IndexFunc(l.Columns, func(c Column) bool { return l.ValueColumn != "" && c.Name == l.ValueColumn })
}

// isPlainText reports whether live can be an older text of the value column. One
// that starts like JSON, or like PHP's serialize, is rather a format not known here.
func (l *learner) isPlainText(live []byte) bool {
	i := l.valueIndex()
	if i < 0 || l.Columns[i].Kind != KindText && l.Columns[i].Kind != KindBytes {
		return false
	}
	serialized := at(live, 1) == ':' && isDigit(at(live, 2))
	return l.Columns[i].Kind == KindBytes || !serialized && at(trimSpace(live), 0) != '{'
}

func (l *learner) parse(live []byte) error {
	if err := checkJSON(live); err != nil {
		return err
	}
	live = trimSpace(live)
	if inner, err := embeddedJSON(live); err == nil && isContainer(inner) {
		live, l.embedded = inner, true
	}
	l.root = parseTree(live)
	return nil
}

func (l *learner) findRelative() {
	for _, named := range append(Names(), Named{Template: resiCacheTemplate}) {
		if f, err := compile(named.Template, l.zone); err == nil {
			if value, err := f.readJSON(l.root.text); err == nil && (value.Expiry != 0 || value.Data == nil) {
				l.relative, l.relativeName = f, named.Name
				return
			}
		}
	}
}

func (l *learner) derive() (template string, err error) {
	if l.data, err = l.findData(); err != nil {
		return "", err
	}
	if i := l.valueIndex(); i >= 0 && l.Columns[i].Kind == KindText && l.data == l.root && !l.embedded && l.root.text[0] != '"' {
		return "raw", nil // text that happens to be JSON
	}
	times, err := l.learnWrapper()
	if err != nil {
		return "", err
	}
	options, err := l.learnData(times)
	if err != nil {
		return "", err
	}
	l.slots[l.data] = options.slot()
	template = l.render(l.root)
	if l.embedded {
		template = "{" + quote(embedKey) + ":" + template + "}"
	}
	return template, nil
}

func (l *learner) render(n *node) string {
	if slot, ok := l.slots[n]; ok {
		return quote(slot)
	}
	if text := n.str(); strings.HasPrefix(text, "$") {
		return quote("$" + text)
	}
	if !isContainer(n.text) {
		return string(n.text)
	}
	members := make([]string, len(n.members))
	for i, member := range n.members {
		members[i] = l.render(member)
		if n.isObject() {
			members[i] = quote(member.key) + ":" + members[i]
		}
	}
	return string(n.text[:1]) + strings.Join(members, ",") + string(n.text[len(n.text)-1:])
}

// simplest prefers a name to a template that does the same.
func (l *learner) simplest(f *Format, template string, raw *Format) string {
	if l.data == l.root && !f.embedded && !f.data.embedded && l.sameRows(f, raw) {
		return "raw"
	}
	if l.relativeName == "" || f.embedded || f.data.embedded || !l.sameRows(f, l.relative) {
		return template
	}
	fits := true
	l.relative.root.each(func(p *field) {
		if p.role == roleAny && p.literal != nil {
			l.root.walk(func(n *node) bool {
				fits = fits && (n.key != p.key || SameData(n.text, p.literal))
				return n != l.data
			})
		}
	})
	if !fits {
		return template
	}
	return l.relativeName
}

func (p *field) each(visit func(*field)) {
	visit(p)
	for _, child := range p.fields {
		child.each(visit)
	}
}

// sameRows reports whether two formats write a row with no NULL in it alike.
func (l *learner) sameRows(f, g *Format) bool {
	const someMicros = 1893460500_123456
	probe := learner{Row: l.Row}
	probe.Cells = make([]Cell, len(l.Columns))
	for i, column := range l.Columns {
		probe.Cells[i] = Cell{Int: someMicros, Text: []byte("1")}
		if column.Kind == KindJSON {
			probe.Cells[i].Text = []byte("{}")
		}
	}
	a, errA := probe.encode(f)
	b, errB := probe.encode(g)
	return errA == nil && errB == nil && string(a) == string(b)
}
