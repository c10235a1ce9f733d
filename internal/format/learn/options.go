package learn

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/fieldname"
	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// noRowOptions finds the options of a known format that a value with a row cannot show.
var noRowOptions = regexp.MustCompile(` (keyv|omit(=\w+)?)`)

// dataOptions are the words that follow $data.
type dataOptions struct {
	camel, embedded              bool
	times, class, classKey, wrap string
	wrapColumns                  map[string]string
}

func (l *learner) dataSlot() string {
	o, slot := &l.options, "$data"
	add := func(wanted bool, word string) {
		if wanted {
			slot += " " + word
		}
	}
	add(o.camel, "camel")
	add(o.times != "", "times="+o.times)
	add(o.class != "", "class="+o.class)
	add(o.classKey == "@type", "class-key=@type")
	add(o.wrap != "", "wrap="+o.wrap)
	for _, column := range slices.Sorted(maps.Keys(o.wrapColumns)) {
		add(true, "wrap:"+column+"="+o.wrapColumns[column])
	}
	add(o.embedded, "string")
	return slot + noRowOptions.FindString(l.known.Template)
}

// learnOptions finds the options under which the query's rows look like the live data.
// times is the layout that the template gives to rows by default.
func (l *learner) learnOptions(times timelayout.Layout) error {
	o, data := &l.options, l.data
	if !l.valueIs(format.KindText) {
		data = unembed(data)
	}
	o.embedded, o.wrapColumns = data != l.data, map[string]string{}
	o.wrap, data = unwrap(data)
	fields, err := l.matchColumns(data)
	if err != nil {
		return err
	}
	var timeColumns []timeColumn
	for i, n := range fields {
		column := l.Columns[i]
		if n == nil || rawjson.IsNull(n.Text) {
			if l.value < 0 && o.classKey == "@class" && column.Kind == format.KindDecimal {
				return ambiguous(strconv.Quote(column.Name) + " is null, which hides whether it names its type; choose a key where it is set")
			}
			continue
		}
		example := l.example(i)
		if class, inner := unwrap(n); class != "" && !isWrapperArray(example) {
			o.wrapColumns[column.Name], n = class, inner
		}
		if column.Kind != format.KindTimestamp && column.Kind != format.KindTimestampTZ {
			if err := compareShapes(column.Name, n, example, l.value >= 0, l.value >= 0 && o.class != ""); err != nil {
				return err
			}
		} else if layout, _, ok := l.detectLayout(n); ok {
			timeColumns = append(timeColumns, timeColumn{i, layout})
		} else {
			return fmt.Errorf("the value has the time %q in a layout that no template has: format it in the query", column.Name)
		}
	}
	chosen, err := l.chooseLayout(times, timeColumns)
	if chosen != times {
		o.times = chosen.Name
	}
	return err
}

func (o *dataOptions) learnClass(row *rawjson.Node) {
	if i := slices.IndexFunc(row.Members, isClassField); i >= 0 {
		o.class, o.classKey = row.Members[i].Str(), row.Members[i].Key
	}
}

// matchColumns returns the live field of each column; nil where there is none.
func (l *learner) matchColumns(data *rawjson.Node) ([]*rawjson.Node, error) {
	o, fields := &l.options, make([]*rawjson.Node, len(l.Columns))
	if l.value >= 0 {
		example := l.example(l.value)
		if isWrapperArray(example) && o.wrap != "" {
			o.wrap, data = "", data.Parent
		}
		if !slices.ContainsFunc(firstRow(example).Members, isClassField) {
			o.learnClass(firstRow(data))
		}
		fields[l.value] = data
		return fields, nil
	}
	if err := data.CheckKeys(); err != nil {
		return nil, ambiguous(err.Error())
	}
	o.learnClass(data)
	o.camel = l.isCamel(data)
	var names, unsupplied, extra []string
	writesNulls := slices.ContainsFunc(data.Members, func(n *rawjson.Node) bool { return rawjson.IsNull(n.Text) })
	for i, column := range l.Columns {
		names = append(names, fieldname.Of(column.Name, o.camel))
		// A writer that leaves nulls out accounts for a column that is NULL in this row.
		if fields[i] = data.Member(names[i]); fields[i] == nil && (writesNulls || l.Cells == nil || !l.Cells[i].Null) {
			extra = append(extra, column.Name)
		}
	}
	for _, member := range data.Members {
		if !isClassField(member) && !slices.Contains(names, member.Key) {
			unsupplied = append(unsupplied, member.Key)
		}
	}
	return fields, mismatch(unsupplied, extra)
}

func firstRow(n *rawjson.Node) *rawjson.Node {
	if n.IsArray() && len(n.Members) > 0 {
		return n.Members[0]
	}
	return n
}

// isCamel reports whether more fields match in camel case. Where none tells, because
// they are NULL and left out, a known format or a Java class does.
func (l *learner) isCamel(data *rawjson.Node) bool {
	lead, matters := 0, false
	for _, column := range l.Columns {
		if name := fieldname.Of(column.Name, true); name != column.Name {
			matters = true
			if data.Member(name) != nil {
				lead++
			} else if data.Member(column.Name) != nil {
				lead--
			}
		}
	}
	java := l.options.class != "" || strings.Contains(l.known.Template, " camel")
	return lead > 0 || lead == 0 && matters && java
}
