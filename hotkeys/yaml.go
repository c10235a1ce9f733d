package hotkeys

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// MaxFileBytes is the size above which [ReadFile] refuses a file.
const MaxFileBytes = 16 << 20

// File is the registry as YAML or JSON.
type File struct {
	Lists []Spec `json:"lists" yaml:"lists"`
}

// FileOf returns the file that describes lists.
func FileOf(lists []List) File {
	file := File{Lists: make([]Spec, len(lists))}
	for i, list := range lists {
		file.Lists[i] = list.Spec()
	}
	return file
}

// WriteYAML writes what [ReadFile] reads.
func (f File) WriteYAML(w io.Writer) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(f), encoder.Close())
}

// A file that is blank by accident must not prune every list.
var errNoLists = errors.New(`the file has no entries under "lists:"; for none at all, write "lists: []"`)

const syntaxHint = "Look for a tab or no-break space in place of spaces, a ``` fence, or an unquoted value that starts with * or holds \": \"."

// ReadFile reads the lists of every document in r.
func ReadFile(r io.Reader) (File, error) {
	content, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return File{}, err
	}
	if len(content) > MaxFileBytes {
		return File{}, fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileBytes>>20)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	var all File
	for stated := false; ; {
		var document File
		err := decoder.Decode(&document)
		switch _, misshapen := errors.AsType[*yaml.TypeError](err); {
		case misshapen:
			return File{}, fmt.Errorf("%w\n%s", err, fileShape())
		case errors.Is(err, io.EOF) && stated:
			return all, all.check()
		case errors.Is(err, io.EOF):
			return File{}, errNoLists
		case err != nil:
			return File{}, fmt.Errorf("%w\n%s", err, syntaxHint)
		}
		all.Lists, stated = append(all.Lists, document.Lists...), stated || document.Lists != nil
	}
}

func fileShape() string {
	shape := `The file holds "lists:", and under it entries with the fields name`
	for _, c := range Columns[1:] {
		shape += ", " + c.Name
	}
	return shape + "."
}

func (f File) check() error {
	seen := map[Text]bool{}
	for i, s := range f.Lists {
		switch {
		case s.Name == "":
			return fmt.Errorf("entry %d has no name", i+1)
		case seen[s.Name]:
			return fmt.Errorf("list %q occurs twice", s.Name)
		}
		for _, c := range Columns {
			if c.Required && c.text(s) == "" {
				return fmt.Errorf("list %q needs %s", s.Name, c.Name)
			}
		}
		seen[s.Name] = true
	}
	return nil
}

// Text is a string that comes back from YAML exactly as it went in.
type Text string

// MarshalYAML quotes what a literal block would not keep, or a terminal would obey.
func (t Text) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: string(t)}
	odd := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	if strings.TrimLeft(node.Value, " \n") != node.Value || strings.ContainsFunc(node.Value, odd) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node, nil
}

// Count is a whole number. The YAML library would round 0.5 down to 0, which means no cap.
type Count int

func (c *Count) UnmarshalYAML(node *yaml.Node) error {
	number, err := strconv.ParseFloat(strings.TrimSpace(node.Value), 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		return fmt.Errorf("line %d: %.40q is not a whole number, such as 5000", node.Line, node.Value)
	}
	*c = Count(number)
	return nil
}

// FormatText is a format. A template that is pasted without quotes is YAML too, and is read as the JSON that it was.
type FormatText string

func (f FormatText) MarshalYAML() (any, error) { return Text(f).MarshalYAML() }

func (f *FormatText) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode && !strings.HasPrefix(node.Value, "$") {
		*f = FormatText(node.Value)
		return nil
	}
	template, err := appendJSON(nil, node)
	*f = FormatText(template)
	return err
}

// appendJSON keeps the order of fields, which decoding into a map would lose.
func appendJSON(dst []byte, node *yaml.Node) (out []byte, err error) {
	switch node.Kind {
	case yaml.ScalarNode:
		if node.ShortTag() != "!!str" && json.Valid([]byte(node.Value)) {
			return append(dst, node.Value...), nil
		}
		quoted, err := json.Marshal(node.Value)
		return append(dst, quoted...), err
	case yaml.MappingNode, yaml.SequenceNode:
		brackets, separators := "[]", ",,"
		if node.Kind == yaml.MappingNode {
			brackets, separators = "{}", ",:"
		}
		dst = append(dst, brackets[0])
		for i, member := range node.Content {
			if i > 0 {
				dst = append(dst, separators[i%2])
			}
			if dst, err = appendJSON(dst, member); err != nil {
				return nil, err
			}
		}
		return append(dst, brackets[1]), nil
	}
	return nil, fmt.Errorf("line %d: a template cannot hold an alias", node.Line)
}
