package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/plain"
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
	t = t.Local()
	if t.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return t.Format("15:04:05 MST")
	}
	return t.Format("2006-01-02 15:04:05 MST")
}

func writeWarnings(w *strings.Builder, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(w, "Warning: %s.\n", plain.Line(warning))
	}
}

var bareWord = regexp.MustCompile(`^[\w:.@/-]+$`)

// shellWord quotes text for a command that the operator may paste.
func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
