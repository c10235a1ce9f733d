package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// learnData finds the options under which the query's rows look like the live data.
func (l *learner) learnData(times spelling) (dataOptions, error) {
	var o dataOptions
	if l.relative != nil {
		o.omit, o.omitKey, o.keyv = l.relative.data.omit, l.relative.data.omitKey, l.relative.data.keyv
	}
	data := l.data
	if i := l.valueIndex(); i < 0 || l.Columns[i].Kind != KindText {
		data = unembed(data)
		o.embedded = data != l.data
	}
	o.wrap, data = unwrap(data)
	fields, err := l.matchColumns(&o, data)
	if err != nil {
		return o, err
	}
	var sightings []sighting
	for i, n := range fields {
		column := l.Columns[i]
		if n == nil || isNull(n.text) {
			if l.ValueColumn == "" && o.classField() == "@class" && o.class != "" && column.Kind == KindDecimal {
				return o, ambiguous("%q is null, which hides whether it names its type; choose a key where it is set", column.Name)
			}
			continue
		}
		if class, inner := unwrap(n); class != "" && !l.suppliesWrapper(i) {
			o.wrapColumn(column.Name, class)
			n = inner
		}
		if column.Kind != KindTimestamp && column.Kind != KindTimestampTZ {
			err = l.checkKind(i, n, o.class != "")
		} else if s, _, ok := detectSpelling(n.text); ok {
			sightings = append(sightings, sighting{i, s})
		} else {
			err = fmt.Errorf("the value spells the time %q in a way that no template has: format it in the query", column.Name)
		}
		if err != nil {
			return o, err
		}
	}
	chosen, err := l.chooseTimes(times, sightings)
	if chosen != times {
		o.times = chosen
	}
	return o, err
}

// cellJSON is the query's JSON for a column, if it is known.
func (l *learner) cellJSON(i int) *node {
	if l.Cells == nil || l.Cells[i].Null || l.Columns[i].Kind != KindJSON || checkJSON(l.Cells[i].Text) != nil {
		return nil
	}
	return parseTree(l.Cells[i].Text)
}

func (l *learner) suppliesWrapper(i int) bool {
	cell := l.cellJSON(i)
	if cell == nil {
		return false
	}
	class, _ := unwrap(cell)
	return class != ""
}

func (o *dataOptions) learnClass(row *node) {
	if i := slices.IndexFunc(row.members, isClassField); i >= 0 {
		o.class = row.members[i].str()
		if row.members[i].key != o.classField() {
			o.classKey = row.members[i].key
		}
	}
}

// matchColumns returns the live field of each column; nil where there is none.
func (l *learner) matchColumns(o *dataOptions, data *node) ([]*node, error) {
	fields := make([]*node, len(l.Columns))
	if i := l.valueIndex(); i >= 0 {
		if l.suppliesWrapper(i) && o.wrap != "" {
			o.wrap, data = "", data.parent
		}
		if cell := l.cellJSON(i); cell == nil || !slices.ContainsFunc(firstRow(cell).members, isClassField) {
			o.learnClass(firstRow(data))
		}
		fields[i] = data
		return fields, nil
	}
	if repeated := data.repeatedKey(); repeated != nil {
		return nil, ambiguous("%s occurs twice", repeated.path())
	}
	o.learnClass(data)
	l.chooseNaming(o, data)
	var names, unsupplied, extra []string
	writesNulls := slices.ContainsFunc(data.members, func(n *node) bool { return isNull(n.text) })
	for i, column := range l.Columns {
		names = append(names, o.fieldName(column.Name))
		// A writer that leaves nulls out accounts for a column that is NULL in this row.
		if fields[i] = data.member(names[i]); fields[i] == nil && (writesNulls || l.Cells == nil || !l.Cells[i].Null) {
			extra = append(extra, column.Name)
		}
	}
	for _, member := range data.members {
		if !isClassField(member) && !slices.Contains(names, member.key) {
			unsupplied = append(unsupplied, member.key)
		}
	}
	return fields, mismatch(unsupplied, extra)
}

func mismatch(unsupplied, extra []string) error {
	var problems []string
	if unsupplied != nil {
		problems = append(problems, fmt.Sprintf(`the value has fields that the query does not supply: %s (select them, with AS "name" where needed)`, listed(unsupplied)))
	}
	if extra != nil {
		problems = append(problems, fmt.Sprintf("the query has columns that the value lacks, and that a strict reader would reject: %s (drop them, or build the data in a value column)", listed(extra)))
	}
	if problems == nil {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}

func listed(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", listed(names[:most]), len(names)-most)
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%.64q", name)
	}
	return strings.Join(quoted, ", ")
}

func firstRow(n *node) *node {
	if n.isArray() && len(n.members) > 0 {
		return n.members[0]
	}
	return n
}

// chooseNaming sets camel if more fields match that way. Where none tells, because
// they are NULL and left out, a known format or a Java class does.
func (l *learner) chooseNaming(o *dataOptions, data *node) {
	camel := dataOptions{camel: true}
	lead, matters := 0, false
	for _, column := range l.Columns {
		if name := camel.fieldName(column.Name); name != column.Name {
			matters = true
			if data.member(name) != nil {
				lead++
			} else if data.member(column.Name) != nil {
				lead--
			}
		}
	}
	java := o.class != "" || l.relative != nil && l.relative.data.camel
	o.camel = lead > 0 || lead == 0 && matters && java
}
