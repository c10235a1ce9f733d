package follow

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.uber.org/zap"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/rebuild"
)

const (
	// compositeSample is how many ids are looked for in a column of text. With fewer than leastSample, that proves too little.
	compositeSample, leastSample = 32, 10
	// lookUpTimeout spares a table that has no index on the column.
	lookUpTimeout = 2 * time.Second
)

// notTheID refuses a list because a column's values are not its ids.
func notTheID(cause error) error {
	return &rebuild.BrokenError{Cause: fmt.Errorf("%w: follow a column that holds the whole id", cause)}
}

// checkComposite looks for columns that hold only a part of the id. Any id is
// valid text, so there the type cannot tell, and the rows must. They are only
// evidence, so a list that has any other column is still followed.
func (l *listFollower) checkComposite(ctx context.Context, ids *hotkeys.IDSet) error {
	sample := ids.Sample(compositeSample)
	var partial []error
	for _, c := range l.columns {
		if !c.Textual {
			continue
		}
		if id, part := l.findPart(ctx, c, sample); part != "" {
			partial = append(partial, notTheID(fmt.Errorf("%s holds none of the sampled ids, but parts of them, such as %q of %q", c, part, id)))
		}
	}
	if len(partial) == len(l.columns) && len(sample) >= leastSample {
		return partial[0]
	}
	for _, err := range partial {
		l.state.log.Warn("a followed column refreshes nothing", zap.Error(err))
	}
	return nil
}

// findPart returns an example if the column has none of the ids, and a part of most.
func (l *listFollower) findPart(ctx context.Context, c column, ids []string) (id, part string) {
	var parts []string
	for _, id := range ids {
		parts = append(parts, partsOf(id)...)
	}
	if len(parts) == 0 {
		return "", ""
	}
	if whole, err := l.lookUp(ctx, c, ids); err != nil || len(whole) > 0 {
		return "", "" // an error, such as no grant on the table, only means that it cannot be known
	}
	found, _ := l.lookUp(ctx, c, parts)
	withPart := 0
	for _, candidate := range ids {
		own := partsOf(candidate)
		if at := slices.IndexFunc(own, func(part string) bool { return found[part] }); at >= 0 {
			id, part, withPart = candidate, own[at], withPart+1
		}
	}
	if 2*withPart <= len(ids) {
		return "", ""
	}
	return id, part
}

// partsOf splits an id at each kind of separator in turn, since a part may hold the others.
func partsOf(id string) (parts []string) {
	for at, r := range id {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && strings.IndexRune(id, r) == at {
			parts = append(parts, strings.FieldsFunc(id, func(other rune) bool { return other == r })...)
		}
	}
	return parts
}

// lookUp returns the texts that the column holds. It asks the source, since the follower's role may read no table.
func (l *listFollower) lookUp(ctx context.Context, c column, texts []string) (map[string]bool, error) {
	asked := "unnest($1::text[])"
	if c.Enum { // a text that is no label would fail the cast, and so the statement
		asked = fmt.Sprintf("(SELECT label::text FROM unnest(enum_range(NULL::%s)) label WHERE label::text = ANY($1::text[]))", c.Type)
	}
	sql := fmt.Sprintf("SELECT asked.id FROM %s asked (id) WHERE EXISTS (SELECT FROM %s t WHERE t.%s = asked.id::%s)",
		asked, c.Table, c.Name, c.Type)
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	_, records, err := load.Records(ctx, l.session.Engine.Source.Query(sql, false), texts...)
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for i, record := range records {
		if record != nil {
			found[texts[i]] = true
		}
	}
	return found, nil
}
