package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/preheatd/preheatd/internal/ops"
	"github.com/preheatd/preheatd/internal/plain"
	"github.com/preheatd/preheatd/internal/policy"
)

func excerptText(e *ops.Excerpt) string {
	switch {
	case e == nil:
		return "(none)"
	case e.Binary:
		return fmt.Sprintf("(%s, binary; in Base64:) %s", counted(e.Bytes, "byte"), plain.Brief(e.Text, 120))
	case e.Truncated:
		return fmt.Sprintf("%s… (%d bytes in all)", plain.Line(e.Text), e.Bytes)
	case e.Text == "":
		return "(empty)"
	}
	return plain.Line(e.Text)
}

func differenceText(d ops.Difference) string {
	text := fmt.Sprintf("%s in Redis, %s in Postgres", cmp.Or(d.Redis, "nothing"), cmp.Or(d.Postgres, "nothing"))
	if d.Field != "" {
		text = d.Field + " is " + text
	}
	return text
}

// writeFinding names an id, with the cause and the differences if there are any.
func writeFinding(w *strings.Builder, f ops.Finding) {
	fmt.Fprint(w, "  ", plain.Line(f.Key))
	if f.ID != "" { // a single key has none
		fmt.Fprintf(w, " (id %q)", f.ID)
	}
	fmt.Fprint(w, ": ", strings.ReplaceAll(f.Outcome, "_", " "))
	if f.Cause != "" {
		fmt.Fprint(w, ": ", plain.Line(f.Cause))
	}
	fmt.Fprintln(w)
	for _, d := range f.Differences {
		fmt.Fprintln(w, "   ", differenceText(d))
	}
}

// writeBytes is writeFinding with the key's current and proposed bytes.
func writeBytes(w *strings.Builder, f ops.Finding) {
	if f.Outcome == policy.Changed.String() || f.Outcome == policy.Filled.String() {
		f.Outcome = "would be " + f.Outcome
	}
	writeFinding(w, f)
	fmt.Fprintf(w, "    current:  %s\n    proposed: %s\n", excerptText(f.Current), excerptText(f.Proposed))
}

// writeFindings names some of total ids.
func writeFindings(w *strings.Builder, findings []ops.Finding, total int) {
	for _, f := range findings {
		writeFinding(w, f)
	}
	if rest := total - len(findings); rest > 0 {
		fmt.Fprintf(w, "  and %d more\n", rest)
	}
}
