package ops

import (
	"cmp"
	"encoding/base64"
	"slices"
	"unicode/utf8"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/plain"
	"github.com/preheatd/preheatd/internal/policy"
	"github.com/preheatd/preheatd/rebuild"
)

const (
	excerptBytes    = 4096
	differencesKept = 10
	differenceBytes = 200
)

// Excerpt is the start of a value, for showing.
type Excerpt struct {
	Text      string `json:"text"`             // Base64, if Binary
	Binary    bool   `json:"binary,omitempty"` // not UTF-8
	Bytes     int    `json:"bytes"`            // of the whole value
	Truncated bool   `json:"truncated,omitempty"`
}

// ExcerptOf returns nil for a nil value.
func ExcerptOf(value []byte) *Excerpt {
	if value == nil {
		return nil
	}
	e := &Excerpt{Bytes: len(value)}
	e.Text, e.Truncated = plain.Clip(string(value[:min(len(value), excerptBytes+1)]), excerptBytes)
	e.Binary = !utf8.ValidString(e.Text)
	if e.Binary {
		e.Text = base64.StdEncoding.EncodeToString([]byte(e.Text))
	}
	return e
}

// Current is what a key holds: nil if it is absent, or not a string.
func Current(stored casscript.Snapshot) *Excerpt {
	if !stored.Present() || stored.Err != nil {
		return nil
	}
	return cmp.Or(ExcerptOf(stored.Value), &Excerpt{})
}

// Difference is a field in which Redis and Postgres disagree. A side that lacks it is empty.
type Difference struct {
	Field    string `json:"field"` // empty for the data as a whole
	Redis    string `json:"redis"`
	Postgres string `json:"postgres"`
}

// Differences returns the first fields in which the key's data and the row's differ.
func (c *Comparison) Differences() (differences []Difference) {
	if c.Key.Value.Data == nil || c.Data == nil {
		return nil
	}
	for _, d := range format.Differences(c.Key.Value.Data, c.Data, differencesKept) {
		// Long values are shown from just before the point where they part.
		same := 0
		for same < min(len(d.A), len(d.B)) && d.A[same] == d.B[same] {
			same++
		}
		from, lead := 0, ""
		if same > differenceBytes/2 {
			from, lead = same-differenceBytes/4, "…"
			for from > 0 && !utf8.RuneStart(d.A[from]) {
				from--
			}
		}
		differences = append(differences, Difference{
			Field: plain.Brief(d.Path, differenceBytes),
			Redis: lead + plain.Brief(string(d.A[from:]), differenceBytes), Postgres: lead + plain.Brief(string(d.B[from:]), differenceBytes),
		})
	}
	return differences
}

// Finding is one id that a command names.
type Finding struct {
	ID          string       `json:"id"`
	Key         string       `json:"key"`
	Outcome     string       `json:"outcome"`
	Cause       string       `json:"cause,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	Current     *Excerpt     `json:"current,omitempty"`
	Proposed    *Excerpt     `json:"proposed,omitempty"`

	rank int
}

func newFinding(id, key, outcome string, cause error) Finding {
	f := Finding{ID: id, Key: key, Outcome: outcome}
	if cause != nil {
		f.Cause = cause.Error()
	}
	return f
}

// describe sets a key's bytes beside those that a refresh would write.
func describe(job *rebuild.Job, c *Comparison) Finding {
	f := newFinding(c.ID, c.Key.Name, c.Outcome.String(), c.Err)
	f.Current = Current(c.Key.Stored)
	if c.Outcome == policy.Changed {
		f.Differences = c.Differences()
	}
	// A foreign key's row may have failed to load, which would look like no row.
	if c.Outcome != policy.Failed && (c.Outcome != policy.Foreign || c.Data != nil) {
		value, _, _ := job.Rules.Put(c.Data, job.Now())
		f.Proposed = ExcerptOf(value)
	}
	return f
}

// keepFirst keeps the findings of the lowest ranks, in whatever order batches
// end. It calls describe only for one that is kept.
func keepFirst(findings []Finding, limit, rank int, describe func() Finding) []Finding {
	at, _ := slices.BinarySearchFunc(findings, rank, func(f Finding, rank int) int { return f.rank - rank })
	if at >= limit {
		return findings
	}
	finding := describe()
	finding.rank = rank
	return slices.Insert(findings[:min(len(findings), limit-1)], at, finding)
}
