package learn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/format/rawjson"
)

func jsonType(n *rawjson.Node) string {
	switch n.Text[0] {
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

// example is JSON like that which the query gives for a column; null if that is unknown.
func (l *learner) example(i int) *rawjson.Node {
	text := []byte("0")
	switch l.Columns[i].Kind {
	case format.KindBool:
		text = []byte("true")
	case format.KindText, format.KindBytes:
		text = []byte(`""`)
	case format.KindJSON:
		if text = []byte("null"); l.Cells != nil && !l.Cells[i].Null && rawjson.Check(l.Cells[i].Text) == nil {
			text = l.Cells[i].Text
		}
	}
	return rawjson.Parse(text)
}

// compareShapes refuses a cell of another type than its live field. The fields of a row must agree;
// those of JSON within a row are free, as it may be a map, except for a class.
func compareShapes(name string, live, cell *rawjson.Node, isRow, classAdded bool) error {
	if rawjson.IsNull(live.Text) || rawjson.IsNull(cell.Text) {
		return nil
	}
	if jsonType(live) != jsonType(cell) {
		return fmt.Errorf("%q is %s in the value but %s from the query: convert it in the query", name, jsonType(live), jsonType(cell))
	}
	if live.IsArray() && len(live.Members) > 0 && len(cell.Members) > 0 {
		return compareShapes(name, live.Members[0], cell.Members[0], isRow, classAdded)
	}
	if !live.IsObject() {
		return nil
	}
	var unsupplied, extra []string
	for _, member := range live.Members {
		if other := cell.Member(member.Key); other != nil {
			if err := compareShapes(member.Key, member, other, false, false); err != nil {
				return err
			}
		} else if class := isClassField(member); class && !classAdded || !class && isRow {
			unsupplied = append(unsupplied, member.Key)
		}
	}
	for _, member := range cell.Members {
		if isRow && !rawjson.IsNull(member.Text) && live.Member(member.Key) == nil {
			extra = append(extra, member.Key)
		}
	}
	return mismatch(unsupplied, extra)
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
