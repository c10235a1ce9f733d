package format

import "fmt"

func jsonType(n *node) string {
	switch n.text[0] {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	}
	return "a number"
}

// checkKind refuses a column that would be another type of JSON than its live field.
func (l *learner) checkKind(i int, live *node, classAdded bool) error {
	column := l.Columns[i]
	written := "a number"
	switch column.Kind {
	case KindBool:
		written = "a boolean"
	case KindText, KindBytes:
		written = "a string"
	case KindJSON:
		cell := l.cellJSON(i)
		if cell == nil {
			return nil
		}
		return compareShapes(column.Name, live, cell, l.ValueColumn != "", l.ValueColumn != "" && classAdded)
	}
	return compareTypes(column.Name, jsonType(live), written)
}

func compareTypes(name, live, written string) error {
	if live == written {
		return nil
	}
	return fmt.Errorf("%q is %s in the value but %s from the query: convert it in the query", name, live, written)
}

// compareShapes checks JSON that the query builds. The fields of a row must agree;
// those of JSON within a row are free, as it may be a map, except for a class.
func compareShapes(name string, live, cell *node, isRow, classAdded bool) error {
	if isNull(live.text) || isNull(cell.text) {
		return nil
	}
	if err := compareTypes(name, jsonType(live), jsonType(cell)); err != nil {
		return err
	}
	if live.isArray() && len(live.members) > 0 && len(cell.members) > 0 {
		return compareShapes(name, live.members[0], cell.members[0], isRow, classAdded)
	}
	if !live.isObject() {
		return nil
	}
	var unsupplied, extra []string
	for _, member := range live.members {
		if other := cell.member(member.key); other != nil {
			if err := compareShapes(member.key, member, other, false, false); err != nil {
				return err
			}
		} else if class := isClassField(member); class && !classAdded || !class && isRow {
			unsupplied = append(unsupplied, member.key)
		}
	}
	for _, member := range cell.members {
		if isRow && !isNull(member.text) && live.member(member.key) == nil {
			extra = append(extra, member.key)
		}
	}
	return mismatch(unsupplied, extra)
}
