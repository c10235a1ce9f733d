package hotkeys

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Edit adds a list (no Before), removes one (no After), or changes one.
type Edit struct{ Before, After *List }

// Name is the list's.
func (e Edit) Name() string { return cmp.Or(e.After, e.Before).Name }

// Action is "add", "change" or "remove".
func (e Edit) Action() string {
	switch {
	case e.Before == nil:
		return "add"
	case e.After == nil:
		return "remove"
	}
	return "change"
}

// Stops reports whether the list's keys are no longer kept warm.
func (e Edit) Stops() bool {
	return e.Before != nil && (e.After == nil || e.After.Paused && !e.Before.Paused)
}

// Redefines reports whether the list is new, or will store other keys or values.
func (e Edit) Redefines() bool {
	return e.After != nil && (e.Before == nil || e.Before.Definition() != e.After.Definition() || e.Before.IDsQuery != e.After.IDsQuery)
}

// FieldChange is one column of an [Edit]. An empty side is the default.
type FieldChange struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Fields returns the columns that differ.
func (e Edit) Fields() []FieldChange {
	before, after := cmp.Or(e.Before, &List{}).Spec(), cmp.Or(e.After, &List{}).Spec()
	changes := []FieldChange{}
	for _, c := range Columns[1:] {
		if from, to := c.text(before), c.text(after); from != to {
			changes = append(changes, FieldChange{Field: c.Name, From: from, To: to})
		}
	}
	return changes
}

// Plan is the way from the registry's lists to the wanted ones.
type Plan struct {
	Edits []Edit
	// Result is every list after the edits.
	Result []List
	// StillPaused names the paused lists that are wanted without a pause.
	StillPaused []string
}

// PlanFile returns the plan that makes the registry match a file, if the constraints allow it.
func (r *Registry) PlanFile(ctx context.Context, file File, prune bool) (Plan, error) {
	current, err := r.Lists(ctx)
	if err != nil {
		return Plan{}, err
	}
	wanted := make([]List, len(file.Lists))
	for i, spec := range file.Lists {
		if wanted[i], err = r.resolve(ctx, spec); err != nil {
			return Plan{}, err
		}
	}
	plan, err := newPlan(current, wanted, prune)
	if err != nil {
		return Plan{}, err
	}
	return plan, r.rehearse(ctx, plan.Edits)
}

// newPlan compares lists by name. It keeps pauses, and unless prune is set, the lists that are not wanted.
func newPlan(current, wanted []List, prune bool) (Plan, error) {
	var plan Plan
	unclaimed := map[string]*List{}
	for i := range current {
		unclaimed[current[i].Name] = &current[i]
	}
	for _, list := range wanted {
		edit := Edit{Before: unclaimed[list.Name], After: &list}
		delete(unclaimed, list.Name)
		if edit.Before != nil {
			if edit.Before.Paused && !list.Paused {
				plan.StillPaused = append(plan.StillPaused, list.Name)
			}
			list.inherit(*edit.Before)
		}
		plan.Result = append(plan.Result, list)
		if len(edit.Fields()) > 0 {
			plan.Edits = append(plan.Edits, edit)
		}
	}
	for _, list := range current {
		switch {
		case unclaimed[list.Name] == nil:
		case prune:
			plan.Edits = append(plan.Edits, Edit{Before: &list})
		default:
			plan.Result = slices.Insert(plan.Result, 0, list)
		}
	}

	users := map[Pattern]string{}
	for _, list := range plan.Result {
		if other, used := users[list.KeyPattern]; used {
			return Plan{}, fmt.Errorf("list %q: the key pattern %q is already used by list %q", list.Name, list.KeyPattern, other)
		}
		users[list.KeyPattern] = list.Name
	}
	return plan, nil
}

// inherit takes over what a file does not decide. That includes the spacing
// around SQL, which editors change: a new spelling would reload every key.
func (l *List) inherit(old List) {
	l.Paused = l.Paused || old.Paused
	l.Revision, l.IDCount, l.IDsRevision = old.Revision, old.IDCount, old.IDsRevision
	keep := func(text *string, old string) {
		if strings.TrimSpace(*text) == strings.TrimSpace(old) {
			*text = old
		}
	}
	keep(&l.Query, old.Query)
	keep(&l.IDsQuery, old.IDsQuery)
	keep(&l.Format, old.Format)
	if isName := !strings.Contains(l.Format, "$"); isName && strings.EqualFold(l.Format, old.Format) {
		l.Format = old.Format
	}
}
