package format

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// dataOptions are the words that follow $data.
type dataOptions struct {
	camel       bool
	times       spelling
	class       string            // the row's type, written as its first field
	classKey    string            // that field's name, if not @class
	wrap        string            // the data's type, written as ["type",data]
	wrapColumns map[string]string // the same for single columns
	keyv        bool
	embedded    bool   // the data is held in a JSON string
	omit        bool   // no row is shown by leaving a field out
	omitKey     string // that field, if it is above the data's own
	nullValue   bool   // no row is shown by Spring's NullValue
}

func (o *dataOptions) parse(words []string) error {
	for _, word := range words {
		if err := o.set(word); err != nil {
			return err
		}
	}
	switch {
	case o.classKey != "" && o.class == "":
		return errors.New("class-key needs class")
	case o.omit && o.nullValue:
		return errors.New("omit and null-value exclude each other")
	}
	return nil
}

func (o *dataOptions) set(word string) (err error) {
	flags := map[string]*bool{"camel": &o.camel, "keyv": &o.keyv, "string": &o.embedded, "omit": &o.omit, "null-value": &o.nullValue}
	texts := map[string]*string{"class": &o.class, "class-key": &o.classKey, "wrap": &o.wrap, "omit": &o.omitKey}
	name, value, _ := strings.Cut(word, "=")
	column, perColumn := strings.CutPrefix(name, "wrap:")
	switch {
	case flags[word] != nil:
		*flags[word] = true
	case texts[name] != nil && value != "":
		*texts[name] = value
		o.omit = o.omit || name == "omit"
	case perColumn && column != "" && value != "":
		o.wrapColumn(column, value)
	case word == "times=postgres":
		o.times = postgresSpelling
	case name == "times":
		o.times, err = spellingNamed(value)
	default:
		err = fmt.Errorf("unknown option %.40q: choose from camel, times=SPELLING, class=TYPE, class-key=FIELD, "+
			"wrap=TYPE, wrap:COLUMN=TYPE, string, keyv, omit, omit=FIELD and null-value", word)
	}
	return err
}

func (o *dataOptions) wrapColumn(column, class string) {
	if o.wrapColumns == nil {
		o.wrapColumns = map[string]string{}
	}
	o.wrapColumns[column] = class
}

// slot is the inverse of parse, for the options that Learn sets.
func (o *dataOptions) slot() string {
	words := []string{"$data"}
	add := func(wanted bool, word string) {
		if wanted {
			words = append(words, word)
		}
	}
	add(o.camel, "camel")
	add(o.times.name != "", "times="+o.times.name)
	add(o.class != "", "class="+o.class)
	add(o.classKey != "", "class-key="+o.classKey)
	add(o.wrap != "", "wrap="+o.wrap)
	for _, column := range slices.Sorted(maps.Keys(o.wrapColumns)) {
		add(true, "wrap:"+column+"="+o.wrapColumns[column])
	}
	add(o.embedded, "string")
	add(o.keyv, "keyv")
	add(o.omit && o.omitKey == "", "omit")
	add(o.omitKey != "", "omit="+o.omitKey)
	return strings.Join(words, " ")
}

func (o *dataOptions) classField() string { return cmp.Or(o.classKey, "@class") }

// fieldName is the name under which a column appears in the row.
func (o *dataOptions) fieldName(column string) string {
	if !o.camel {
		return column
	}
	rest := strings.TrimLeft(column, "_")
	words := strings.Split(rest, "_")
	for i := 1; i < len(words); i++ {
		if letters := []rune(words[i]); len(letters) > 0 {
			words[i] = strings.ToUpper(string(letters[0])) + string(letters[1:])
		}
	}
	return column[:len(column)-len(rest)] + strings.Join(words, "")
}
