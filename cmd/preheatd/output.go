package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/plain"
	"github.com/preheatd/preheatd/rebuild"
)

// result is what a command prints: as text, or with --json as its fields.
type result interface {
	writeText(w *strings.Builder)
}

// print lets no control character through, whatever a result quotes.
func (a *app) print(r result) error {
	var out strings.Builder
	if a.json {
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(r); err != nil {
			return err
		}
	} else {
		r.writeText(&out)
	}
	_, err := io.WriteString(os.Stdout, plain.Text(out.String()))
	return err
}

// note tells the operator something that is no part of the result.
func note(text string) { fmt.Fprintln(os.Stderr, plain.Line(text)) }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// roughly spells a duration to the second.
func roughly(d time.Duration) string {
	if d > time.Second {
		d = d.Round(time.Second)
	}
	return hotkeys.SpellDuration(d.Round(time.Millisecond))
}

// clock spells a moment in the local zone, with its date unless that is now's.
func clock(t, now time.Time) string {
	if t, now = t.Local(), now.Local(); t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format("15:04:05 MST")
	}
	return t.Format("2006-01-02 15:04:05 MST")
}

func excerptText(e *rebuild.Excerpt) string {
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

func differenceText(d rebuild.Difference) string {
	text := fmt.Sprintf("%s in Redis, %s in Postgres", cmp.Or(d.Redis, "nothing"), cmp.Or(d.Postgres, "nothing"))
	if d.Field != "" {
		text = d.Field + " is " + text
	}
	return text
}

// writeFinding names an id, with the cause and the differences if there are any.
func writeFinding(w *strings.Builder, f rebuild.Finding) {
	fmt.Fprintf(w, "  %s (id %q): %s", plain.Line(f.Key), f.ID, strings.ReplaceAll(f.Outcome, "_", " "))
	if f.Cause != "" {
		fmt.Fprint(w, ": ", plain.Line(f.Cause))
	}
	fmt.Fprintln(w)
	for _, d := range f.Differences {
		fmt.Fprintln(w, "   ", differenceText(d))
	}
}

// writeBytes is writeFinding with the key's current and proposed bytes.
func writeBytes(w *strings.Builder, f rebuild.Finding) {
	if f.Outcome == rebuild.Changed.String() || f.Outcome == rebuild.Filled.String() {
		f.Outcome = "would be " + f.Outcome
	}
	writeFinding(w, f)
	fmt.Fprintf(w, "    current:  %s\n    proposed: %s\n", excerptText(f.Current), excerptText(f.Proposed))
}

// writeFindings names some of total ids.
func writeFindings(w *strings.Builder, findings []rebuild.Finding, total int) {
	for _, f := range findings {
		writeFinding(w, f)
	}
	if rest := total - len(findings); rest > 0 {
		fmt.Fprintf(w, "  and %d more\n", rest)
	}
}

func writeWarnings(w *strings.Builder, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(w, "Warning: %s.\n", plain.Line(warning))
	}
}
