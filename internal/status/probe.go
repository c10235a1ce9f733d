package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

const (
	// Keys probed: of one list, and of all lists together.
	leastProbed, mostProbed, probeBudget = 20, 1000, 20_000
	probesAtOnce                         = 8
	idsQueryTimeout                      = time.Second
)

var errEnoughIDs = errors.New("enough ids")

// ProbeUnrun counts, from Redis itself, the keys of the lists that no runner counts:
// all the keys of a small list, and a sample of a large one.
func (o Overview) ProbeUnrun(ctx context.Context, engine *rebuild.Engine) error {
	var unrun []*List
	for i := range o.Lists {
		if l := &o.Lists[i]; l.Unrun > 0 || l.Checked == 0 && l.Keys > 0 {
			unrun = append(unrun, l)
		}
	}
	limit := min(mostProbed, max(leastProbed, probeBudget/max(1, len(unrun))))
	probes, ctx := errgroup.WithContext(ctx)
	probes.SetLimit(probesAtOnce)
	for _, l := range unrun {
		probes.Go(func() error {
			if err := l.probe(ctx, engine, limit, o.Now); err != nil {
				return fmt.Errorf("list %q: %w", l.Definition.Name, err)
			}
			return nil
		})
	}
	return probes.Wait()
}

func (l *List) probe(ctx context.Context, engine *rebuild.Engine, limit int, now int64) error {
	job, err := engine.Job(l.Definition)
	if err != nil { // without a format, no key can be judged
		l.Broken = err.Error()
		return nil
	}
	ids, err := l.someIDs(ctx, engine, limit)
	if err != nil {
		return err
	}
	results, err := job.Probe(ctx, ids, make([]rebuild.Task, len(ids)))
	if err != nil {
		return err
	}
	l.KeyCounts, l.Checked = coord.KeyCounts{Keys: l.Keys}, len(ids)
	for _, seen := range results {
		switch seen.Task.Kind() {
		case policy.KindUnknown:
			l.Checked, l.Unreadable = l.Checked-1, fmt.Sprint(seen.Err)
		case policy.KindAbsent:
			l.Missing++
		case policy.KindForeign:
			l.Foreign++
		}
		if seen.Task.ExpiredBy(now) {
			l.Overdue++
		}
	}
	return nil
}

// someIDs returns up to limit of the list's ids, and corrects Keys by what ids_query gives.
func (l *List) someIDs(ctx context.Context, engine *rebuild.Engine, limit int) ([]string, error) {
	list := l.Definition
	if list.KeyPattern.Single() {
		return []string{""}, nil
	}
	registered, err := engine.Registry.SomeIDs(ctx, list.Name, limit)
	if err != nil || list.IDsQuery == "" {
		return registered, err
	}
	ids, err := hotkeys.IDSetOf(registered...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, idsQueryTimeout)
	defer cancel()
	err = engine.Source.EachID(ctx, list.IDsQuery, func(id []byte) error {
		if ids.Len() > limit {
			cancel() // or the rest of the rows would be read
			return errEnoughIDs
		}
		return ids.Add(id)
	})
	if rebuild.IsBroken(err) {
		l.Broken = err.Error()
	}
	if err == nil && len(registered) == list.IDCount {
		l.Keys, l.MoreKeys = ids.Len(), false
	} else if ids.Len() > l.Keys {
		l.Keys, l.MoreKeys = ids.Len(), true
	}
	return ids.Range(0, min(limit, ids.Len())), nil
}
