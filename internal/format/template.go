package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/preheatd/preheatd/internal/format/rawjson"
	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// role is what a part of a template stands for. Those below slotCount occur at
// most once, and Read collects their values.
type role uint8

const (
	slotData role = iota
	slotExpiry
	slotCreated
	slotTTL
	slotVersion
	slotCount
	roleNow
	roleAny
	roleConstant
	roleContainer
)

const (
	// embedKey is the only key of a template whose value is held in a JSON string.
	embedKey         = "$string"
	maxTemplateBytes = 64 << 10
	allSlots         = 1<<slotCount - 1
)

// field is a part of a template.
type field struct {
	*rawjson.Node
	role    role
	time    timelayout.Layout // of a time or a lifetime
	style   versionStyle
	literal []byte // what a constant or $any writes, if anything
	fields  []*field
	holds   uint16 // a bit for each role at or below this field
}

func (p *field) has(r role) bool { return p.holds&(1<<r) != 0 }

// optional reports whether a stored value may lack the field. Writers leave out
// nulls, but one that lacks a constant or a version is of another format.
func (p *field) optional() bool {
	return !p.has(slotVersion) && (p.holds&allSlots != 0 || !p.has(roleConstant))
}

func compile(named Named, z timelayout.Zone) (*Format, error) {
	text := []byte(named.Template)
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", maxTemplateBytes>>10)
	}
	if err := rawjson.Check(text); err != nil {
		// encoding/json says which character is wrong.
		return nil, fmt.Errorf("it is not JSON: %w", cmp.Or(json.Unmarshal(text, new(json.RawMessage)), err))
	}
	f := &Format{builtIn: named.Name, zone: z}
	root := rawjson.Parse(text)
	if len(root.Members) == 1 && root.Members[0].Key == embedKey {
		f.embedded, root = true, root.Members[0]
		root.Key, root.Parent = "", nil
	}
	var err error
	if f.root, err = f.compileField(root); err != nil {
		return nil, err
	}
	switch {
	case f.slots[slotData] == nil:
		return nil, errors.New(`it has no "$data" to say where the row goes`)
	case f.slots[slotExpiry] == nil && (f.slots[slotCreated] == nil) != (f.slots[slotTTL] == nil):
		return nil, errors.New("without $expiry, $created and $ttl need each other; $now is a time that nothing depends on")
	}
	f.data.times = cmp.Or(f.data.times, f.expiryLayout())
	return f, f.flatten()
}

func (f *Format) compileField(n *rawjson.Node) (*field, error) {
	p := &field{Node: n, role: roleConstant, literal: n.Text}
	switch text := n.Str(); {
	case n.Key == embedKey:
		return nil, fmt.Errorf(`%s must be the template's only key; for the data alone, write "$data string"`, embedKey)
	case rawjson.IsContainer(n.Text):
		return p, f.compileContainer(p)
	case strings.HasPrefix(text, "$$"):
		p.literal = []byte(rawjson.Quote(text[1:]))
	case strings.HasPrefix(text, "$"):
		if err := f.compileSlot(p, text); err != nil {
			return nil, fmt.Errorf("at %s: %w", n.Path(), err)
		}
	}
	p.holds = 1 << p.role
	return p, nil
}

func (f *Format) compileContainer(p *field) error {
	if err := p.CheckTemplate(); err != nil {
		return err
	}
	p.role = roleContainer
	for _, member := range p.Members {
		child, err := f.compileField(member)
		if err != nil {
			return err
		}
		p.fields = append(p.fields, child)
		p.holds |= child.holds
	}
	if len(p.fields) == 0 {
		p.holds = 1 << roleConstant
	}
	return nil
}

func (f *Format) compileSlot(p *field, text string) error {
	name, rest, _ := strings.Cut(text, " ")
	words := strings.Fields(rest)
	if last := len(words) - 1; (name == "$expiry" || name == "$ttl") && last >= 0 && words[last] == "persistent" {
		f.persistent, words = true, words[:last]
	}
	option := strings.Join(words, " ")
	var err error
	switch name {
	case "$data":
		p.role, err = slotData, f.data.parse(words, f.zone)
	case "$expiry":
		p.role, err = slotExpiry, f.compileTime(p, option)
	case "$created":
		p.role, err = slotCreated, f.compileTime(p, option)
	case "$now":
		p.role, err = roleNow, f.compileTime(p, option)
	case "$ttl":
		p.role, err = slotTTL, f.compileLifetime(p, option)
	case "$version":
		p.role, p.style = slotVersion, versionStyle(option)
		if p.style != versionText && p.style != versionNumber && p.style != versionUUID {
			err = errors.New("only number or uuid may follow")
		}
	case "$any":
		p.role, err = roleAny, compileAny(p, rawjson.TrimSpace([]byte(rest)))
	default:
		return fmt.Errorf("unknown slot %.40q: choose from $data, $expiry, $created, $ttl, $version, $now and $any, or write $$ for a dollar sign", name)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if p.role < slotCount {
		if f.slots[p.role] != nil {
			return fmt.Errorf("%s occurs twice", name)
		}
		f.slots[p.role] = p
	}
	return nil
}

func (f *Format) compileTime(p *field, layout string) (err error) {
	if p.time, err = timelayout.Named(layout, f.zone); p.time.NeedsZone() {
		return ErrNeedsZone
	}
	return err
}

func (f *Format) compileLifetime(p *field, unit string) error {
	if unit != "millis" && unit != "seconds" {
		return errors.New("the unit must be millis or seconds")
	}
	return f.compileTime(p, unit)
}

func compileAny(p *field, literal []byte) error {
	switch p.literal = literal; {
	case len(literal) == 0 && (p.Parent == nil || !p.Parent.IsObject()):
		return errors.New("it needs a value to write, except in an object")
	case len(literal) > 0 && rawjson.Check(literal) != nil:
		return errors.New("what follows must be the JSON value to write")
	}
	return nil
}

func (f *Format) expiryLayout() timelayout.Layout {
	if p := cmp.Or(f.slots[slotExpiry], f.slots[slotCreated]); p != nil {
		return p.time
	}
	return timelayout.Postgres
}
