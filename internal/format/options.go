package format

import (
	"errors"
	"fmt"
	"strings"

	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// dataOptions are the words that follow $data.
type dataOptions struct {
	camel       bool
	times       timelayout.Layout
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

func (o *dataOptions) parse(words []string, zone timelayout.Zone) error {
	o.wrapColumns = map[string]string{}
	for _, word := range words {
		if err := o.set(word, zone); err != nil {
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

func (o *dataOptions) set(word string, zone timelayout.Zone) (err error) {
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
		o.wrapColumns[column] = value
	case word == "times=postgres":
		o.times = timelayout.Postgres
	case name == "times":
		o.times, err = timelayout.Named(value, zone)
	default:
		err = fmt.Errorf("unknown option %.40q: choose from camel, times=LAYOUT, class=TYPE, class-key=FIELD, "+
			"wrap=TYPE, wrap:COLUMN=TYPE, string, keyv, omit, omit=FIELD and null-value", word)
	}
	return err
}
