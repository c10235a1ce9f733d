package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
)

// result is what a command prints: as text, or with --json as its fields.
type result interface {
	writeText(w io.Writer)
}

func (a *app) print(r result) error {
	out := bufio.NewWriter(os.Stdout) // it keeps the first error of any write
	if a.json {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(r); err != nil {
			return err
		}
	} else {
		r.writeText(out)
	}
	return out.Flush()
}
