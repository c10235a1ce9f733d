package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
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
	embedKey = "$string"
	// maxFields lets Read track the members of an object in one word.
	maxFields = 64
)

// field is a part of a template.
type field struct {
	*node
	role     role
	spelling spelling   // of a time or a lifetime
	token    tokenStyle // of a version
	literal  []byte     // what a constant or $any writes; nil for nothing
	fields   []*field
	holds    uint16 // a bit for each role at or below this field
}

func (p *field) has(r role) bool { return p.holds&(1<<r) != 0 }

// optional reports whether a stored value may lack the field. Writers leave out
// nulls, but one that lacks a constant or a version is of another format.
func (p *field) optional() bool {
	if p.has(slotVersion) {
		return false
	}
	return p.has(slotData) || p.has(slotExpiry) || p.has(slotCreated) || p.has(slotTTL) || !p.has(roleConstant)
}

func compile(template string, z zone) (*Format, error) {
	if len(template) > MaxTemplateBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", MaxTemplateBytes>>10)
	}
	text := []byte(template)
	if err := checkJSON(text); err != nil {
		// encoding/json says which character is wrong.
		if detail := json.Unmarshal(text, new(json.RawMessage)); detail != nil {
			err = detail
		}
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	f := &Format{zone: z}
	root := parseTree(text)
	if len(root.members) == 1 && root.members[0].key == embedKey {
		f.embedded, root = true, root.members[0]
		root.key, root.parent = "", nil
	}
	var err error
	if f.root, err = f.compileField(root); err != nil {
		return nil, err
	}
	if err := f.checkSlots(); err != nil {
		return nil, err
	}
	if f.data.times.name == "" {
		f.data.times = f.expirySpelling()
	}
	return f, f.compileLayouts()
}

func (f *Format) compileField(n *node) (*field, error) {
	p := &field{node: n, role: roleConstant, literal: n.text}
	switch text := n.str(); {
	case n.key == embedKey:
		return nil, fmt.Errorf(`%s must be the template's only key; for the data alone, write "$data string"`, embedKey)
	case isContainer(n.text):
		return p, f.compileContainer(p)
	case strings.HasPrefix(text, "$$"):
		p.literal = []byte(quote(text[1:]))
	case strings.HasPrefix(text, "$"):
		if err := f.compileSlot(p, text); err != nil {
			return nil, fmt.Errorf("at %s: %w", n.path(), err)
		}
	}
	p.holds = 1 << p.role
	return p, nil
}

func (f *Format) compileContainer(p *field) error {
	if p.cut || len(p.members) > maxFields {
		return fmt.Errorf("%s passes the limit of %d levels with %d fields each", p.path(), maxTreeDepth, maxFields)
	}
	if repeated := p.repeatedKey(); repeated != nil {
		return fmt.Errorf("%s occurs twice", repeated.path())
	}
	p.role = roleContainer
	for _, member := range p.members {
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
	var err error
	switch name {
	case "$data":
		p.role, err = slotData, f.data.parse(words)
	case "$expiry":
		p.role, err = slotExpiry, f.compileTime(p, f.takePersistent(words))
	case "$created":
		p.role, err = slotCreated, f.compileTime(p, words)
	case "$now":
		p.role, err = roleNow, f.compileTime(p, words)
	case "$ttl":
		p.role, err = slotTTL, compileLifetime(p, f.takePersistent(words))
	case "$version":
		p.role = slotVersion
		p.token, err = tokenStyleNamed(strings.Join(words, " "))
	case "$any":
		p.role, err = roleAny, compileAny(p, trimSpace([]byte(rest)))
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

func (f *Format) takePersistent(words []string) []string {
	if last := len(words) - 1; last >= 0 && words[last] == "persistent" {
		f.persistent = true
		return words[:last]
	}
	return words
}

func (f *Format) compileTime(p *field, words []string) (err error) {
	if p.spelling, err = spellingNamed(strings.Join(words, " ")); err != nil {
		return err
	}
	if p.spelling.isLocal() && !f.zone.known() {
		return ErrNeedsZone
	}
	return nil
}

func compileLifetime(p *field, words []string) (err error) {
	unit := strings.Join(words, " ")
	if unit != "millis" && unit != "seconds" {
		return errors.New("the unit must be millis or seconds")
	}
	p.spelling, err = spellingNamed(unit)
	return err
}

func compileAny(p *field, literal []byte) error {
	p.literal = nil
	if len(literal) == 0 {
		if p.parent == nil || !p.parent.isObject() {
			return errors.New("it needs a value to write, except in an object")
		}
		return nil
	}
	if checkJSON(literal) != nil {
		return errors.New("what follows must be the JSON value to write")
	}
	p.literal = literal
	return nil
}

func (f *Format) checkSlots() error {
	expiry, created, ttl := f.slots[slotExpiry], f.slots[slotCreated], f.slots[slotTTL]
	switch {
	case f.slots[slotData] == nil:
		return errors.New(`it has no "$data" to say where the row goes`)
	case expiry == nil && (created == nil) != (ttl == nil):
		return errors.New("without $expiry, $created and $ttl need each other; $now is a time that nothing depends on")
	}
	return nil
}

func (f *Format) expirySpelling() spelling {
	for _, p := range []*field{f.slots[slotExpiry], f.slots[slotCreated]} {
		if p != nil {
			return p.spelling
		}
	}
	return postgresSpelling
}
