package hotkeys

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Column is a column of preheat.lists, as the tags of [Spec] describe it. Its field in [List] is a string,
// an int, a bool, a []string, a time.Duration, a *time.Time for timestamptz, or a map for jsonb.
type Column struct {
	Name, Help   string
	Required     bool // it has no default
	defines      bool // it is part of every list's definition, so a new column cannot be
	definesIfSet bool // it is part of the definition unless it is NULL
	caseless     bool // it is read in lower case
	sticky       bool // an edit never turns it off
	spec, list   reflect.StructField
}

// Columns are those that people set, with the name first.
var Columns = func() (columns []Column) {
	for spec := range reflect.TypeFor[Spec]().Fields() {
		name, _, _ := strings.Cut(spec.Tag.Get("json"), ",")
		list, _ := reflect.TypeFor[List]().FieldByName(spec.Name)
		is := func(option string) bool { return slices.Contains(strings.Split(spec.Tag.Get("column"), ","), option) }
		columns = append(columns, Column{
			Name: name, Help: spec.Tag.Get("help"), Required: is("required"), spec: spec, list: list,
			defines: is("defines"), definesIfSet: is("defines-if-set"), caseless: is("caseless"), sticky: is("sticky"),
		})
	}
	return columns
}()

// InSpec returns the column's field of s.
func (c Column) InSpec(s *Spec) reflect.Value {
	return reflect.ValueOf(s).Elem().FieldByIndex(c.spec.Index)
}

func (c Column) inList(l *List) reflect.Value {
	return reflect.ValueOf(l).Elem().FieldByIndex(c.list.Index)
}

func (c Column) isInterval() bool { return c.list.Type == reflect.TypeFor[time.Duration]() }

// text spells the column's value, or is empty for its default.
func (c Column) text(s Spec) string {
	field := c.InSpec(&s)
	if field.IsZero() {
		return ""
	}
	switch value := field.Interface().(type) {
	case []string:
		return strings.Join(value, ", ")
	case *time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	case map[string]string:
		object, _ := json.Marshal(value) // strings always marshal
		return string(object)
	}
	return fmt.Sprint(field)
}

// selected is the SQL that reads the column, with a zero for NULL.
func (c Column) selected() string {
	sql := "%[1]s"
	switch kind := c.list.Type.Kind(); {
	case c.isInterval(): // as nanoseconds, by Postgres's own idea of a month
		sql = "CASE WHEN %[1]s = '0' THEN -1 ELSE coalesce(extract(epoch FROM %[1]s) * 1e9, 0)::bigint END"
	case c.caseless:
		sql = "coalesce(lower(%[1]s), '')"
	case kind == reflect.String:
		sql = "coalesce(%[1]s, '')"
	case kind == reflect.Int:
		sql = "coalesce(%[1]s, 0)"
	}
	return fmt.Sprintf(sql+" AS %[1]s", c.Name)
}

// assigned is the SQL that sets the column to a parameter.
func (c Column) assigned(parameter int) string {
	sql := "$%[2]d"
	switch {
	case c.isInterval(): // Postgres takes '1 year' and its length in hours for different values, so keep the spelling
		sql = "CASE WHEN extract(epoch FROM %[1]s) = extract(epoch FROM $%[2]d::interval) THEN %[1]s ELSE $%[2]d END"
	case c.sticky:
		sql = "%[1]s OR $%[2]d"
	}
	return fmt.Sprintf("%[1]s = "+sql, c.Name, parameter)
}

var selectLists, insertList, updateList = func() (_, _, _ string) {
	var names, selected, parameters, assigned []string
	for i, c := range Columns {
		names, parameters = append(names, c.Name), append(parameters, fmt.Sprint("$", i+1))
		selected, assigned = append(selected, c.selected()), append(assigned, c.assigned(i+1))
	}
	return `SELECT ` + strings.Join(selected, ", ") + `, l.revision, coalesce(s.ids, 0) AS id_count, coalesce(s.revision::text, '') AS ids_revision
		FROM preheat.lists l LEFT JOIN preheat.id_sets s ON s.list = l.name `,
		`INSERT INTO preheat.lists (` + strings.Join(names, ", ") + `) VALUES (` + strings.Join(parameters, ", ") + `)`,
		`UPDATE preheat.lists SET ` + strings.Join(assigned[1:], ", ") + ` WHERE name = $1`
}()

// arguments are those of insertList and updateList, with NULL for a default.
func (l *List) arguments() []any {
	arguments := make([]any, len(Columns))
	for i, c := range Columns {
		switch field := c.inList(l); {
		case c.isInterval() && field.Int() == int64(NoHardTTL):
			arguments[i] = time.Duration(0)
		case !field.IsZero() || c.Required || field.Kind() == reflect.Bool:
			arguments[i] = field.Interface()
		}
	}
	return arguments
}
