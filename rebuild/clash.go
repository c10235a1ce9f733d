package rebuild

import (
	"errors"

	"github.com/preheatd/preheatd/internal/format"
)

// clash finds the foreign values that reading alone cannot: those whose data is
// of another kind than the list's. data is nil if there is no row to compare with.
func (j *Job) clash(c *captured, data []byte, now int64) error {
	if !c.snap.Present() || j.OverwriteForeign {
		return nil
	}
	shape, against := j.Query.Shape(), data
	if data == nil {
		against = shape.Example
	}
	err := j.Format.Clash(c.snap.Value, against)
	if err == nil || j.Format.HasExpiry() || !j.writtenByUs(c, now) {
		return err
	}
	// The seal of a bare value can match by chance, so it excuses only what the
	// list could itself have written for another row.
	if against == nil || shape.Freeform && !errors.Is(err, format.ErrWrapper) {
		return nil
	}
	return err
}
